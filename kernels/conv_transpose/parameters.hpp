#pragma once

#include <cuactor/kernels/convolution/parameters.hpp>

namespace cuactor::detail {

struct ConvTransposeParameters {
  /// The window slides over y, and the activation is y's.
  ConvParameters conv{};
  Dims output_padding{};
};

}  // namespace cuactor::detail
