#pragma once

#include <memory>

#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Tensors: a, b, y, a_zero_point, b_zero_point.
extern const Kernel integer_matmul_kernel;
/// Tensors: x, w, y, x_zero_point, w_zero_point. Its parameters are `ConvParameters`.
extern const Kernel integer_conv_kernel;

Result<std::unique_ptr<Plan>> build_integer_matmul_on_cuda(Context& context,
                                                           const Arguments& arguments);
Result<std::unique_ptr<Plan>> build_integer_conv_on_cuda(Context& context,
                                                         const Arguments& arguments);

}  // namespace cuactor::detail
