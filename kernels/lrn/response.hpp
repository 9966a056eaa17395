#pragma once

// Local response norm, for the host and CUDA alike. With base = k + coefficient * mean(x²) over a
// channel's window, y = x * base^-exponent. The backward pass first notes each element's ratio,
// dy * y / base, and then gathers the ratios of the windows that hold an element.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/lrn/parameters.hpp>

namespace cuactor::detail {

enum class LrnPass : std::uint8_t { forward, ratios, gradient };

template <class T, class Real>
struct LocalResponse {
  /// For taking `width` elements at a time along `axis`, which is not that of the channels.
  /// `workspace` has room for one `Real` per element, or is null in the forward pass.
  static LocalResponse of(const Arguments& arguments, void* workspace, std::size_t axis = 0,
                          std::int64_t width = 1) {
    const TensorView& input = arguments.tensors[0];
    const TensorView& upstream = arguments.tensors[1];
    const TensorView& result = arguments.tensors.back();
    const Layout noted = Layout::packed(
        input.shape, result.strides[1] == 1 ? Format::channels_last : Format::row_major);
    Layout channel{.shape = input.shape, .strides = Dims::filled(input.rank(), 0)};
    channel.strides[1] = 1;
    std::array<const Layout*, 5> walked{&result, &input, &upstream, &noted, &channel};
    std::array<Layout, 5> layouts;
    for (std::size_t which = 0; which < layouts.size(); ++which) {
      layouts[which] = *walked[which];
      layouts[which].shape[axis] /= width;
      layouts[which].strides[axis] *= width;
      walked[which] = &layouts[which];
    }
    return {.offset_calc = OffsetCalculator<5>(walked),
            .output = static_cast<T*>(result.data),
            .x = static_cast<const T*>(input.data),
            .dy = static_cast<const T*>(upstream.data),
            .ratios = static_cast<Real*>(workspace),
            .channels = input.shape[1],
            .x_stride = input.strides[1],
            .ratio_stride = noted.strides[1],
            .ratio_component_stride = noted.strides[axis],
            .given = arguments.parameters<LrnParameters>()};
  }

  /// Calls `function(distance)` for the channels from `below` under this one to `above` over it.
  template <class Function>
  CUACTOR_HOST_DEVICE void around(std::int64_t channel, std::int64_t below, std::int64_t above,
                                  const Function& function) const {
    const std::int64_t last = std::min(above, channels - 1 - channel);
    for (std::int64_t distance = -std::min(below, channel); distance <= last; ++distance) {
      function(distance);
    }
  }

  template <int width>
  CUACTOR_HOST_DEVICE void apply(LrnPass pass, const OffsetCalculator<5>::Offsets& at) const {
    const std::int64_t longer = given.size / 2;
    const std::int64_t shorter = (given.size - 1) / 2;
    const Real weight = static_cast<Real>(given.coefficient) / static_cast<Real>(given.size);
    const auto exponent = static_cast<Real>(given.exponent);

    Real bases[width] = {};
    around(at[4], longer, shorter, [&](std::int64_t distance) {
      const auto near = AlignedVector<T, width>::load(x + at[1] + (distance * x_stride));
      static_for<width>([&](int component) {
        const auto value = convert<Real>(near.values[component]);
        bases[component] += value * value;
      });
    });
    const auto own = AlignedVector<T, width>::load(x + at[1]);
    const auto factors = pass == LrnPass::forward ? own : AlignedVector<T, width>::load(dy + at[2]);
    Real results[width];
    static_for<width>([&](int component) {
      bases[component] = static_cast<Real>(given.k) + (weight * bases[component]);
      results[component] =
          convert<Real>(factors.values[component]) * std::pow(bases[component], -exponent);
    });

    if (pass == LrnPass::ratios) {
      static_for<width>([&](int component) {
        ratios[at[3] + (component * ratio_component_stride)] =
            results[component] * convert<Real>(own.values[component]) / bases[component];
      });
      return;
    }
    if (pass == LrnPass::gradient) {
      Real sums[width] = {};
      around(at[4], shorter, longer, [&](std::int64_t distance) {
        const Real* near = ratios + at[3] + (distance * ratio_stride);
        static_for<width>(
            [&](int component) { sums[component] += near[component * ratio_component_stride]; });
      });
      static_for<width>([&](int component) {
        results[component] -=
            2 * weight * exponent * convert<Real>(own.values[component]) * sums[component];
      });
    }
    blend_into<width>(output + at[0], given.blend,
                      [&](int component) { return results[component]; });
  }

  /// The output, x, dy, the ratios, and the channel's number.
  OffsetCalculator<5> offset_calc;
  T* output;
  const T* x;
  const T* dy;
  Real* ratios;
  std::int64_t channels;
  /// From one channel to the next.
  std::int64_t x_stride;
  std::int64_t ratio_stride;
  std::int64_t ratio_component_stride;
  LrnParameters given;
};

}  // namespace cuactor::detail
