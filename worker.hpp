#pragma once

// For a worker process of the application's own: `worker_main` and its registry.

#include <cuactor/actors/worker/registry.hpp>
#include <cuactor/cuactor.hpp>
