#pragma once

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/softmax/parameters.hpp>

namespace cuactor::detail {

/// Tensors: x, y.
extern const Kernel softmax_forward_kernel;
/// Tensors: y, dy, dx.
extern const Kernel softmax_backward_kernel;

Result<void> softmax_forward_on_cuda(DeviceStream& stream, const Arguments& arguments);
Result<void> softmax_backward_on_cuda(DeviceStream& stream, const Arguments& arguments);

}  // namespace cuactor::detail
