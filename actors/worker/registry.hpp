#pragma once

// This header has moved.
#include <cuactor/actors/isolation/child/registry.hpp>
