#pragma once

#include <vector>

#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/core/routes.hpp>

namespace cuactor::detail {

/// The routes that beat cuDNN's on convolutions like this one, best first. Their plans are
/// `ConvPlan`s.
std::vector<Route> conv_shortcuts(Context& context, const Convolution& conv);

}  // namespace cuactor::detail
