#pragma once

#include <memory>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/quantization/parameters.hpp>

namespace cuactor::detail {

/// Tensors of all three: x, scale, zero_point, y.
extern const Kernel quantize_kernel;
extern const Kernel dequantize_kernel;
/// It writes the scale and the zero point, and then is `quantize_kernel`.
extern const Kernel dynamic_quantize_kernel;

Result<void> quantize_on_cuda(DeviceStream& stream, const Arguments& arguments);
Result<void> dequantize_on_cuda(DeviceStream& stream, const Arguments& arguments);
Result<std::unique_ptr<Plan>> build_dynamic_quantize_on_cuda(Context& context,
                                                             const Arguments& arguments);

}  // namespace cuactor::detail
