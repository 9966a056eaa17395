#pragma once

#include <algorithm>
#include <cmath>

#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/common/interpolation.hpp>

namespace cuactor::detail {

/// The weight of an element, by its distance from the position that is interpolated. Every
/// multiply-add is explicit, so that no compiler can make the backends round differently.
template <class Real>
struct InterpolationFilter {
  Interpolation interpolation;
  /// The slope of the cubic at a distance of one.
  Real a;

  /// Antialiasing widens the filter, with a `scale` below one.
  [[nodiscard]] CUACTOR_HOST_DEVICE Real weight(Real distance, Real scale = 1) const {
    if (interpolation != Interpolation::cubic) {
      return std::max(std::fma(-std::abs(distance), scale, Real{1}), Real{0});
    }
    const Real t = std::abs(distance) * scale;
    if (t <= 1) {
      return std::fma(std::fma(a + 2, t, -(a + 3)) * t, t, Real{1});
    }
    return t < 2 ? std::fma(std::fma(std::fma(a, t, -5 * a), t, 8 * a), t, -4 * a) : Real{0};
  }
};

}  // namespace cuactor::detail
