#pragma once

// Turns a plain function on host memory into an operation's mock version.

#include <memory>
#include <string>

#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Computes an operation, later, on a mock stream's thread. If it throws, the device is lost, as
/// after a kernel fault.
using HostFunction = void (*)(const Arguments& arguments);

Result<void> enqueue_on_host(DeviceStream& stream, HostFunction function,
                             const Arguments& arguments);
std::unique_ptr<Plan> make_host_plan(HostFunction function);

/// The mock's `launch` for an operation that needs no plan on CUDA.
template <HostFunction function>
Result<void> launch_on_host(DeviceStream& stream, const Arguments& arguments) {
  return enqueue_on_host(stream, function, arguments);
}

/// The mock's `build` for an operation that has a plan on CUDA, so that both use the cache alike.
template <HostFunction function>
Result<std::unique_ptr<Plan>> build_on_host(Context& /*context*/, const Arguments& /*arguments*/) {
  return make_host_plan(function);
}

}  // namespace cuactor::detail
