#pragma once

// A suite is its own worker, so that a worker knows the probes and whatever the tests register.

#include <functional>
#include <string>
#include <vector>

#include <cuactor/actors/config/options.hpp>
#include <cuactor/actors/isolation/child/registry.hpp>

namespace cuactor::test {

/// These two are to be filled before `main`.
WorkerRegistry& worker_registry();
std::vector<const detail::Kernel*>& worker_kernels();
/// Gets the name that a worker was started by, before that says hello. To be set before `main`.
std::function<void(const std::string& name)>& worker_prelude();
int serve_as_worker(int argc, char** argv);

/// `options`, for the backend under test in a worker. That is this program, unless they name one.
DeviceOptions isolated(DeviceOptions options = {});

}  // namespace cuactor::test
