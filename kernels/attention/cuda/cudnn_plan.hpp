#pragma once

#include <memory>

#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail::attention {

Result<std::unique_ptr<Plan>> plan_with_cudnn(Context& context, const Arguments& arguments);

}  // namespace cuactor::detail::attention
