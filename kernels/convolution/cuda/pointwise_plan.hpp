#pragma once

#include <vector>

#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {

/// The route through cuBLASLt, for a 1 by 1 convolution that suits it.
std::vector<Route> pointwise_routes(Context& context, const Arguments& arguments);

}  // namespace cuactor::detail
