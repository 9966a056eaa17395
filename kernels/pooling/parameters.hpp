#pragma once

#include <cstdint>

#include <cuactor/kernels/common/blend.hpp>
#include <cuactor/kernels/common/window.hpp>

namespace cuactor {

/// What pooling makes of each window. New modes are appended.
enum class PoolMode : std::int64_t {
  max,                      ///< The largest element. Padding never wins, and NaN always does.
  average,                  ///< The sum over the window's whole size: padding counts as zeros.
  average_without_padding,  ///< The sum over the number of elements that lie within x.
};

namespace detail {

struct PoolParameters {
  PoolMode mode = PoolMode::max;
  Window window{};
  std::int64_t ceiling = 0;
  Blend blend{};
};

}  // namespace detail
}  // namespace cuactor
