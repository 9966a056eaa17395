#pragma once

#include <cstdint>

#include <cuactor/kernels/common/interpolation.hpp>

namespace cuactor {

/// What `GridSample` finds outside x. New kinds are appended.
enum class GridPadding : std::int64_t {
  zeros,
  border,      ///< The nearest element at the edge.
  reflection,  ///< x mirrored at the coordinates -1 and 1, again and again.
};

namespace detail {

struct GridSampleParameters {
  Interpolation interpolation = Interpolation::linear;
  GridPadding padding = GridPadding::zeros;
  std::int64_t align_corners = 0;
};

}  // namespace detail
}  // namespace cuactor
