#pragma once

#include <memory>
#include <string>
#include <vector>

#include <cuactor/device/context.hpp>

namespace cuactor::detail {

/// These two take any ordinal, since the runtime says how many mock devices there are.
Result<std::shared_ptr<Context>> open_mock(const ContextOptions& options);
/// A mock that counts device memory but has none, and runs no kernel. Downloads give zeros.
Result<std::shared_ptr<Context>> open_hollow_mock(const ContextOptions& options);
/// Only in a build with CUDA.
Result<std::shared_ptr<Context>> open_cuda(const ContextOptions& options,
                                           const SlowStartHandler& on_slow_start);
/// Likewise. Those of the loaded cuDNN and cuBLASLt, for which it needs no GPU.
std::string library_versions();

/// What `open_mock` would open.
DeviceProperties describe_mock(const ContextOptions& options);
/// It makes no context. Fails with `no_device` if there is no GPU, also in a build without CUDA.
Result<std::vector<DeviceProperties>> describe_gpus();

/// Refuses an ordinal that is not one of `count` devices.
Result<void> check_ordinal(const ContextOptions& options, int count);

}  // namespace cuactor::detail
