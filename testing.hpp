#pragma once

// For the application's own unit tests, with any test framework: `testing::Controller`.

#include <cuactor/cuactor.hpp>
#include <cuactor/testing/controller.hpp>
