#pragma once

#include <memory>

#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail::attention {

inline constexpr const char* products_route = "matrix products";

/// A forward pass as two matrix products around a softmax, with the scores in the workspace. It
/// serves what no fused kernel on tensor cores takes, such as wide heads and f64.
Result<std::unique_ptr<Plan>> plan_with_products(Context& context, const Arguments& arguments);

}  // namespace cuactor::detail::attention
