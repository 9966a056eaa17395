#pragma once

// The order of boxes and their overlap, for the host and CUDA alike. The structs have no
// initializers, so that they can be in a GPU's shared memory.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/nms/parameters.hpp>

namespace cuactor::detail {

/// A box that passed the score threshold.
template <class Real>
struct alignas(2 * sizeof(Real)) NmsCandidate {
  Real score;
  std::int32_t box;

  /// The higher score comes first, and among equals the lower index. NaN is highest, as in
  /// PyTorch's sort. No two candidates tie, so the sorted order does not depend on the given one.
  [[nodiscard]] CUACTOR_HOST_DEVICE bool precedes(const NmsCandidate& other) const {
    if (std::isnan(score) != std::isnan(other.score)) {
      return std::isnan(score);
    }
    return score > other.score || (!(score < other.score) && box < other.box);
  }
};

template <class Real>
struct alignas(16) NmsRectangle {
  Real left;
  Real top;
  Real right;
  Real bottom;

  /// A NaN among the numbers ends up in the rectangle, and so in its area.
  CUACTOR_HOST_DEVICE static NmsRectangle of(BoxFormat format, Real a, Real b, Real c, Real d) {
    if (format == BoxFormat::center) {
      return {a - (c / 2), b - (d / 2), a + (c / 2), b + (d / 2)};
    }
    return {a < c ? a : c, b < d ? b : d, a < c ? c : a, b < d ? d : b};
  }

  /// Adding zero keeps a compiler from fusing the product with a later sum. That would round
  /// differently, and tip a box that lies exactly at the threshold.
  [[nodiscard]] CUACTOR_HOST_DEVICE Real area() const {
    return std::fma(right - left, bottom - top, Real{0});
  }

  /// Whether the intersection over the union is above `threshold`, which is not negative.
  [[nodiscard]] CUACTOR_HOST_DEVICE bool overlaps(const NmsRectangle& other, Real threshold) const {
    const NmsRectangle both{std::max(left, other.left), std::max(top, other.top),
                            std::min(right, other.right), std::min(bottom, other.bottom)};
    if (both.right <= both.left || both.bottom <= both.top) {
      return false;
    }
    const Real intersection = both.area();
    const Real united = area() + other.area() - intersection;
    return united > 0 && intersection / united > threshold;
  }
};

}  // namespace cuactor::detail
