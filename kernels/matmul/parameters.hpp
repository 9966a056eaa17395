#pragma once

#include <cuactor/kernels/activation/parameters.hpp>
#include <cuactor/kernels/common/blend.hpp>

namespace cuactor::detail {

struct MatmulParameters {
  Activation activation = Activation::identity;
  Blend blend{};
};

}  // namespace cuactor::detail
