#pragma once

#include <cstdint>

#include <cuactor/kernels/common/blend.hpp>

namespace cuactor::detail {

struct SoftmaxParameters {
  /// As the caller gave it, so it may be negative.
  std::int64_t axis = -1;
  /// Zero or one.
  std::int64_t log = 0;
  Blend blend{};
};

}  // namespace cuactor::detail
