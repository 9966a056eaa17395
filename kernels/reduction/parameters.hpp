#pragma once

#include <cstdint>

#include <cuactor/base/dims.hpp>
#include <cuactor/kernels/common/blend.hpp>

namespace cuactor::detail {

struct ReduceParameters {
  /// As the caller gave them.
  Dims axes{};
  /// Zero or one.
  std::int64_t keep_axes = 0;
  Blend blend{};
};

}  // namespace cuactor::detail
