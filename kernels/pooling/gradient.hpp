#pragma once

// Pooling's backward pass, for the host and CUDA alike. Each element of dx gathers from the windows
// that hold it, in a fixed order. For a maximum, an earlier pass has noted each window's winner.

#include <cmath>
#include <limits>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/pooling/geometry.hpp>

namespace cuactor::detail {

/// The first of the largest elements taken, or the last NaN.
template <class Real, class Index = std::int64_t>
struct Winner {
  Real value = -std::numeric_limits<Real>::infinity();
  /// As `PoolBox::at` counts. Negative until an element is taken.
  Index index = -1;

  CUACTOR_HOST_DEVICE void take(Real candidate, Index its_index) {
    if (index < 0 || candidate > value || std::isnan(candidate)) {
      value = candidate;
      index = its_index;
    }
  }
};

struct PoolGradient {
  /// For each element of dx: its offset, that of its sample and channel in dy and among the
  /// winners, and its position along each spatial axis.
  using Inputs = OffsetCalculator<3 + max_spatial_rank>;

  struct Axis {
    std::int64_t outputs = 1;
    std::int64_t step = 1;
    std::int64_t dy_stride = 0;
    std::int64_t winner_stride = 0;
  };

  /// A window that holds an element, as far as the axes so far tell.
  template <class Real>
  struct Holder {
    std::int64_t dy;
    std::int64_t winner;
    /// The element's index in the window's box.
    std::int64_t index;
    Real divisor;
  };

  static PoolGradient of(const Layout& x, const Layout& dy, const Layout& dx,
                         const PoolParameters& parameters);

  /// Its outputs are the winners: one for each element of dy, without gaps.
  PoolGeometry geometry;
  Inputs inputs;
  std::array<Axis, max_spatial_rank> axes;

  /// Writes `width` channels of dx. The layouts count in packs of that many.
  template <class Real, int width, class T>
  CUACTOR_HOST_DEVICE void gather(T* dx, const T* dy, const std::int64_t* winners,
                                  const Inputs::Offsets& input) const {
    Real sums[width] = {};
    for_each_holder<0>(
        input, Holder<Real>{input[1], input[2], 0, 1}, [&](const Holder<Real>& holder) {
          const auto upstream = AlignedVector<T, width>::load(dy + (holder.dy * width));
          static_for<width>([&](int component) {
            const auto value = convert<Real>(upstream.values[component]);
            if (geometry.mode != PoolMode::max) {
              sums[component] += value / holder.divisor;
            } else if (winners[(holder.winner * width) + component] == holder.index) {
              sums[component] += value;
            }
          });
        });
    blend_into<width>(dx + (input[0] * width), geometry.blend,
                      [&](int component) { return sums[component]; });
  }

  template <std::size_t index, bool dilated = false, class Real, class Function>
  CUACTOR_HOST_DEVICE void for_each_holder(const Inputs::Offsets& input, const Holder<Real>& outer,
                                           const Function& function) const {
    if constexpr (index == max_spatial_rank) {
      function(outer);
    } else {
      const Axis& axis = axes[index];
      const std::int64_t position = input[3 + index];
      const std::int64_t padded = position + geometry.axes[index].before;
      const std::int64_t dilation = dilated ? geometry.axes[index].dilation : 1;
      const std::int64_t extent = ((geometry.axes[index].window - 1) * dilation) + 1;
      const std::int64_t first = padded < extent ? 0 : ((padded - extent) / axis.step) + 1;
      for (std::int64_t output = first; output < axis.outputs && output * axis.step <= padded;
           ++output) {
        if ((padded - (output * axis.step)) % dilation != 0) {
          continue;  // The element lies between this window's taps.
        }
        const PoolGeometry::Span span = geometry.span<dilated>(index, output * axis.step);
        const Holder<Real> holder{outer.dy + (output * axis.dy_stride),
                                  outer.winner + (output * axis.winner_stride),
                                  (outer.index * span.size) + ((position - span.begin) / dilation),
                                  outer.divisor * static_cast<Real>(span.counted)};
        for_each_holder<index + 1, dilated>(input, holder, function);
      }
    }
  }
};

}  // namespace cuactor::detail
