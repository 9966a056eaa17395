#pragma once

#include <vector>

#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {

/// The route through cuBLASLt, if the windows neither overlap nor reach into padding. Its plan is a
/// `ConvPlan`.
std::vector<Route> product_routes(Context& context, const Convolution& conv);

}  // namespace cuactor::detail
