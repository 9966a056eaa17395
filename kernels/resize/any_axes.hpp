#pragma once

// The jobs that resize any axes in any way, for the host and CUDA alike. Each makes one element.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/common/interpolation_filter.hpp>
#include <cuactor/kernels/resize/geometry.hpp>

namespace cuactor::detail {

/// Copies elements by their size, so it keeps every bit of any dtype.
struct ResizeNearest {
  ResizeGeometry geometry;
  const void* x;
  void* y;
  std::size_t element_bytes;
  /// y again, to convert `extrapolation_value`.
  AnyElements converting_y;
  double extrapolation_value;

  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    std::int64_t from = 0;
    const auto place = geometry.locate(index, [&](const ResizeAxis& axis, double position) {
      from += std::clamp<std::int64_t>(nearest(position), 0, axis.input - 1) * axis.x_stride;
    });
    from += place.x;
    if (place.outside) {
      converting_y.store(place.y, extrapolation_value);
    } else if (element_bytes == 1) {
      copy<std::uint8_t>(from, place.y);
    } else if (element_bytes == 2) {
      copy<std::uint16_t>(from, place.y);
    } else if (element_bytes == 4) {
      copy<std::uint32_t>(from, place.y);
    } else {
      copy<std::uint64_t>(from, place.y);
    }
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t nearest(double position) const {
    const double below = std::floor(position);
    const double fraction = position - below;
    const NearestRounding rounding = geometry.rounding;
    const bool up = (rounding == NearestRounding::round_prefer_floor && fraction > 0.5) ||
                    (rounding == NearestRounding::round_prefer_ceil && fraction >= 0.5) ||
                    (rounding == NearestRounding::ceil && fraction > 0);
    return static_cast<std::int64_t>(below) + (up ? 1 : 0);
  }

  template <class Bits>
  CUACTOR_HOST_DEVICE void copy(std::int64_t from, std::int64_t to) const {
    static_cast<Bits*>(y)[to] = static_cast<const Bits*>(x)[from];
  }
};

/// Linear and cubic: a weighted sum over a box of taps. Every multiply-add is explicit, so that
/// the backends round alike, since for u8 the last bit decides a tie.
template <class Real>
struct ResizeFiltered {
  /// The elements that the filter covers along one axis. Those outside x repeat its edge.
  struct Taps {
    std::int64_t first;
    std::int64_t count;
    /// The last element of x.
    std::int64_t edge;
    std::int64_t stride;
    /// The first tap, less the position.
    Real lead;
    Real filter_scale;

    [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t offset(std::int64_t tap) const {
      return std::clamp<std::int64_t>(first + tap, 0, edge) * stride;
    }
  };

  /// Of values times weights, and of the weights alone.
  struct Sums {
    Real values = 0;
    Real weights = 0;
  };

  ResizeGeometry geometry;
  InterpolationFilter<Real> filter;
  AnyElements x;
  AnyElements y;
  double extrapolation_value;
  /// Whether y holds integers.
  bool rounds;

  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    Taps taps[max_rank];
    taps[0] = {};  // Some axis is resized, but a compiler cannot know that.
    const auto place = geometry.locate(index, [&](const ResizeAxis& axis, double position) {
      taps[axis.order] = cover(axis, position);
    });
    if (place.outside) {
      y.store(place.y, extrapolation_value);
      return;
    }
    const Sums sums = sum_box(taps, geometry.resized_rank, place.x);
    const Real value = sums.weights == 0 ? sums.values : sums.values / sums.weights;
    y.store(place.y, rounds ? std::rint(value) : value);
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE Taps cover(const ResizeAxis& axis, double position) const {
    const std::int64_t edge = axis.input - 1;
    if (axis.support == 1 && position < 0) {
      position = 0;  // As in PyTorch. Otherwise an infinity at the edge could get a weight of 0.
    }
    auto first = static_cast<std::int64_t>(std::floor(position - axis.support)) + 1;
    auto last = static_cast<std::int64_t>(std::floor(position + axis.support));
    if (geometry.excludes_outside) {
      first = std::clamp<std::int64_t>(first, 0, edge);
      last = std::clamp<std::int64_t>(last, 0, edge);
    }
    return {.first = first,
            .count = last - first + 1,
            .edge = edge,
            .stride = axis.x_stride,
            .lead = static_cast<Real>(static_cast<double>(first) - position),
            .filter_scale = static_cast<Real>(axis.filter_scale)};
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE Real weight(const Taps& taps, std::int64_t tap) const {
    return filter.weight(taps.lead + static_cast<Real>(tap), taps.filter_scale);
  }

  /// Sums the box row by row. A row runs along the first axis.
  [[nodiscard]] CUACTOR_HOST_DEVICE Sums sum_box(const Taps* taps, std::size_t rank,
                                                 std::int64_t origin) const {
    const Taps along = taps[0];
    Sums box;
    std::int64_t row[max_rank] = {};
    for (std::size_t carry = 0; carry < rank;) {
      Real row_weight = 1;
      std::int64_t start = origin;
      for (std::size_t axis = 1; axis < rank; ++axis) {
        row_weight *= weight(taps[axis], row[axis]);
        start += taps[axis].offset(row[axis]);
      }
      Sums sums;
      for (std::int64_t tap = 0; tap < along.count; ++tap) {
        const Real tap_weight = weight(along, tap);
        sums.values = std::fma(tap_weight, x.load<Real>(start + along.offset(tap)), sums.values);
        sums.weights += tap_weight;
      }
      box.values = std::fma(row_weight, sums.values, box.values);
      box.weights = std::fma(row_weight, sums.weights, box.weights);
      // Counts on to the next row, as an odometer does.
      for (carry = 1; carry < rank && ++row[carry] >= taps[carry].count; ++carry) {
        row[carry] = 0;
      }
    }
    return box;
  }
};

}  // namespace cuactor::detail
