#pragma once

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/pooling/parameters.hpp>

namespace cuactor::detail {

/// Tensors: x, y, indices (optional).
extern const Kernel pool_forward_kernel;
/// Tensors: x (present for a maximum), dy, dx.
extern const Kernel pool_backward_kernel;

Result<std::unique_ptr<Plan>> plan_pool_on_cuda(Context& context, const Arguments& arguments);
/// Pools window by window.
Result<void> pool_on_cuda(DeviceStream& stream, const Arguments& arguments);
Result<std::unique_ptr<Plan>> plan_pool_backward_on_cuda(Context& context,
                                                         const Arguments& arguments);
/// Launches a max pool of f16 or bf16 images, channels last, with windows of up to 3 by 3. Gives
/// false for any other. The request must not be one that `needs_general_pool`.
bool launch_small_maxima(DeviceStream& stream, const Arguments& arguments);
/// These launch the jobs of image_pool.hpp, or give false if those do not suit the request.
bool launch_image_pool(DeviceStream& stream, const Arguments& arguments);
bool launch_image_pool_backward(DeviceStream& stream, const Arguments& arguments,
                                std::int64_t* winners);

}  // namespace cuactor::detail
