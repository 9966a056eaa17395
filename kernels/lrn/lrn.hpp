#pragma once

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/lrn/parameters.hpp>

namespace cuactor::detail {

/// Tensors: x, y.
extern const Kernel lrn_forward_kernel;
/// Tensors: x, dy, dx.
extern const Kernel lrn_backward_kernel;

Result<void> lrn_forward_on_cuda(DeviceStream& stream, const Arguments& arguments);
Result<std::unique_ptr<Plan>> plan_lrn_backward_on_cuda(Context& context,
                                                        const Arguments& arguments);

}  // namespace cuactor::detail
