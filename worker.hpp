#pragma once

// For a worker process of the application's own: `worker_main` and its registry.

#include <cuactor/actors/isolation/child/registry.hpp>
#include <cuactor/cuactor.hpp>
