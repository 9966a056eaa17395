#pragma once

#include <cstdint>

#include <cuactor/kernels/activation/parameters.hpp>
#include <cuactor/kernels/common/blend.hpp>
#include <cuactor/kernels/common/window.hpp>

namespace cuactor::detail {

struct ConvParameters {
  Window window{};
  std::int64_t groups = 1;
  ActivationFunction activation{};
  Blend blend{};
};

}  // namespace cuactor::detail
