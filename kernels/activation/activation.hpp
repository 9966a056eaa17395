#pragma once

#include <cuactor/kernels/activation/parameters.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Tensors: x, y.
extern const Kernel activation_forward_kernel;
/// Tensors: x, dy, dx.
extern const Kernel activation_backward_kernel;

Result<void> activation_forward_on_cuda(DeviceStream& stream, const Arguments& arguments);
Result<void> activation_backward_on_cuda(DeviceStream& stream, const Arguments& arguments);
/// Enqueues y = activation(y).
Result<void> activate_on_cuda(DeviceStream& stream, const TensorView& y,
                              const ActivationFunction& activation);

}  // namespace cuactor::detail
