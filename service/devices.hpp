#pragma once

#include <vector>

#include <cuactor/base/result.hpp>
#include <cuactor/device/properties.hpp>

namespace cuactor {

/// The devices that `Runtime::open` can be asked for, by ordinal. It starts the CUDA driver in this
/// process, but makes no context. Fails with `no_device` where there is no driver or GPU.
///
/// The mock has one device. While a `testing::Controller` exists, both backends list its mocks.
[[nodiscard]] Result<std::vector<DeviceProperties>> list_devices(Backend backend = Backend::cuda);

}  // namespace cuactor
