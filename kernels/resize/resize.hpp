#pragma once

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/resize/parameters.hpp>

namespace cuactor::detail {

/// Tensors: x, y.
extern const Kernel resize_kernel;

Result<void> resize_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
