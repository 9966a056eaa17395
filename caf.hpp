#pragma once

// For applications that use CAF themselves. Link `cuactor::caf`.

#include <cuactor/actors/caf_message.hpp>
#include <cuactor/cuactor.hpp>
