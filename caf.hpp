#pragma once

// For applications that use CAF themselves. Link `cuactor::caf`.

#include <cuactor/actors/handles/caf_message.hpp>
#include <cuactor/cuactor.hpp>
