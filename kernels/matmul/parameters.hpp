#pragma once

#include <cuactor/kernels/activation/parameters.hpp>
#include <cuactor/kernels/common/blend.hpp>

namespace cuactor::detail {

struct MatmulParameters {
  ActivationFunction activation{};
  Blend blend{};
};

}  // namespace cuactor::detail
