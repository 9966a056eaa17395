#pragma once

// From one coordinate of a grid to the elements that it reads along one axis, for the host and CUDA
// alike. The coordinate is data, so it is brought near the axis before it becomes an integer.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <cuactor/kernels/common/interpolation_filter.hpp>
#include <cuactor/kernels/grid_sample/parameters.hpp>

namespace cuactor::detail {

/// As constructed, it is the only element of an axis that x does not have.
template <class Real>
struct GridTaps {
  std::int64_t first = 0;
  int count = 1;
  /// The first tap, less the position.
  Real lead = 0;
};

struct GridAxis {
  std::int64_t size = 1;
  std::int64_t stride = 0;

  /// Where a coordinate lies, counted in elements. It is at most three elements outside the axis.
  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real position(Real coordinate,
                                                  const GridSampleParameters& given) const {
    const auto edge = static_cast<Real>(size - 1);
    // The coordinates from -1 to 1 cover `length` elements from `low` on.
    const Real low = given.align_corners != 0 ? 0 : Real{-0.5};
    const Real length = given.align_corners != 0 ? edge : static_cast<Real>(size);
    // Explicit, so that nearest chooses the same element on every backend.
    Real at = std::fma(coordinate + 1, length / 2, low);
    const bool reflects = given.padding == GridPadding::reflection;
    if (std::isnan(at) || (reflects && (std::isinf(at) || length == 0))) {
      at = low;
    } else if (reflects && (at < low || at > low + length)) {
      const Real period = length + length;
      const Real phase = std::fmod(std::abs(at - low), period);
      at = low + (phase > length ? period - phase : phase);
    }
    // A cubic's taps are padded one by one, as in PyTorch.
    const bool may_leave =
        given.padding == GridPadding::zeros || given.interpolation == Interpolation::cubic;
    const Real margin = may_leave ? 3 : 0;
    return std::clamp(at, -margin, edge + margin);
  }

  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE GridTaps<Real> taps(Real coordinate,
                                                        const GridSampleParameters& given) const {
    const Real at = position(coordinate, given);
    if (given.interpolation == Interpolation::nearest) {
      return {.first = static_cast<std::int64_t>(std::rint(at))};
    }
    const int reach = given.interpolation == Interpolation::cubic ? 2 : 1;
    const Real below = std::floor(at);
    return {.first = static_cast<std::int64_t>(below) + 1 - reach,
            .count = 2 * reach,
            .lead = (below - at) + static_cast<Real>(1 - reach)};
  }

  /// Calls `function(offset, weight)` for each tap that reads an element of x.
  template <class Real, class Function>
  CUACTOR_HOST_DEVICE void for_each_tap(const GridTaps<Real>& taps,
                                        const GridSampleParameters& given,
                                        const Function& function) const {
    const InterpolationFilter<Real> filter{given.interpolation, Real{-0.75}};
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int tap = 0; tap < taps.count; ++tap) {
      std::int64_t index = taps.first + tap;
      if (index < 0 || index >= size) {
        if (given.padding == GridPadding::zeros || given.interpolation != Interpolation::cubic) {
          continue;
        }
        if (given.padding == GridPadding::reflection) {
          // The mirror stands on the element at the edge, or else just beyond it.
          const std::int64_t gap = given.align_corners != 0 ? 0 : 1;
          index = index < 0 ? -index - gap : (size - 1) - (index - (size - 1)) + gap;
        }
        index = std::clamp<std::int64_t>(index, 0, size - 1);
      }
      function(index * stride, filter.weight(taps.lead + static_cast<Real>(tap)));
    }
  }
};

}  // namespace cuactor::detail
