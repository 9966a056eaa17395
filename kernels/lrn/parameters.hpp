#pragma once

#include <cstdint>

#include <cuactor/kernels/common/blend.hpp>

namespace cuactor::detail {

struct LrnParameters {
  std::int64_t size = 1;
  double coefficient = 0;
  double exponent = 0;
  double k = 1;
  Blend blend{};
};

}  // namespace cuactor::detail
