#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <cuactor/base/dims.hpp>
#include <cuactor/kernels/common/interpolation.hpp>

namespace cuactor {

/// Where element `i` of y lies in x, along an axis that goes from `in` elements to `out`. These are
/// ONNX's coordinate transformations. New ones are appended.
enum class ResizeCoordinates : std::int64_t {
  half_pixel,            ///< (i + 0.5) / scale - 0.5
  half_pixel_symmetric,  ///< The same, but centred where `scale * in` is not whole.
  pytorch_half_pixel,    ///< The same as `half_pixel`, but 0 if `out` is 1.
  align_corners,         ///< i * (in - 1) / (out - 1), or 0 if `out` is 1.
  asymmetric,            ///< i / scale
  tf_half_pixel_for_nn,  ///< (i + 0.5) / scale
  tf_crop_and_resize,    ///< In even steps from `crop_start * (in - 1)` to `crop_end * (in - 1)`.
};

/// Which element is the nearest to a position. New ways are appended.
enum class NearestRounding : std::int64_t {
  round_prefer_floor,  ///< The closer one, and halfway the lower.
  round_prefer_ceil,   ///< The closer one, and halfway the higher.
  floor,
  ceil,
};

namespace detail {

/// One number for each resized axis. A `count` beyond `max_rank` is kept, to be refused.
struct ResizeNumbers {
  std::size_t count = 0;
  std::array<double, max_rank> values{};
};

struct ResizeParameters {
  Dims sizes{};
  ResizeNumbers scales{};
  Dims axes{};
  Interpolation interpolation = Interpolation::nearest;
  ResizeCoordinates coordinates = ResizeCoordinates::half_pixel;
  NearestRounding rounding = NearestRounding::round_prefer_floor;
  double cubic_coefficient = 0;
  std::int64_t exclude_outside = 0;
  std::int64_t antialias = 0;
  ResizeNumbers crop_start{};
  ResizeNumbers crop_end{};
  double extrapolation_value = 0;

  /// How many axes the request names.
  [[nodiscard]] std::size_t axis_count() const {
    return sizes.empty() ? scales.count : sizes.size();
  }
  /// The axis of x that figure `number` of each list is for. The parameters must be checked.
  [[nodiscard]] std::size_t axis(std::size_t number, std::size_t rank) const {
    if (axes.empty()) {
      return rank - axis_count() + number;
    }
    return static_cast<std::size_t>(axes[number] +
                                    (axes[number] < 0 ? static_cast<std::int64_t>(rank) : 0));
  }
};

}  // namespace detail
}  // namespace cuactor
