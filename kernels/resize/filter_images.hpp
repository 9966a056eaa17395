#pragma once

// Cubic and antialiased resizing of images, for the host and CUDA alike. With dozens of taps to a
// pixel, finding a tap and its weight costs more than loading it. So this job does that in 32 bits,
// and once for several planes. Its sums are those of `ResizeFiltered`, in the same order.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <cuactor/kernels/resize/any_axes.hpp>
#include <cuactor/kernels/resize/images.hpp>

namespace cuactor::detail {

template <class T>
struct FilterImages {
  static constexpr int together = ImageResizing::planes_together;
  using General = ResizeFiltered<float>;

  /// Of each plane's values times weights, and of the weights alone.
  struct Sums {
    float values[together] = {};
    float weights = 0;
  };

  ImageResizing images;
  General general;
  const T* x;
  T* y;

  CUACTOR_HOST_DEVICE void operator()(std::int64_t job) const {
    const ImageResizing::Pixel pixel = images.locate<together>(job);
    const std::size_t first_axis = general.geometry.axes[0].resized ? 0 : 1;
    const General::Taps columns = cover(first_axis, pixel.column);
    const General::Taps rows = cover(first_axis + 1, pixel.row);
    Sums box;
    for (int tap = 0; tap < static_cast<int>(rows.count); ++tap) {
      const Sums row = sum_row(columns, pixel.x + offset(rows, tap), pixel.planes_left);
      const float row_weight = weight(rows, tap);
      static_for<together>([&](int plane) {
        box.values[plane] = std::fma(row_weight, row.values[plane], box.values[plane]);
      });
      box.weights = std::fma(row_weight, row.weights, box.weights);
    }
    static_for<together>([&](int plane) {
      if (plane < pixel.planes_left) {
        y[pixel.y + (plane * images.planes.y_stride)] =
            convert<T>(box.weights == 0 ? box.values[plane] : box.values[plane] / box.weights);
      }
    });
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE Sums sum_row(const General::Taps& columns, std::uint32_t start,
                                                 int planes) const {
    Sums row;
#ifdef __CUDA_ARCH__
#pragma unroll 4
#endif
    for (int tap = 0; tap < static_cast<int>(columns.count); ++tap) {
      const std::uint32_t at = start + offset(columns, tap);
      T loaded[together] = {};
      static_for<together>([&](int plane) {
        if (plane < planes) {
          loaded[plane] = x[at + (plane * images.planes.x_stride)];
        }
      });
      const float tap_weight = weight(columns, tap);
      static_for<together>([&](int plane) {
        row.values[plane] = std::fma(tap_weight, widen(loaded[plane]), row.values[plane]);
      });
      row.weights += tap_weight;
    }
    return row;
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE General::Taps cover(std::size_t number,
                                                        std::uint32_t index) const {
    const ResizeAxis& axis = general.geometry.axes[number];
    return general.cover(axis, axis.positions.at(index));
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE float weight(const General::Taps& taps, int tap) const {
    return general.filter.weight(taps.lead + static_cast<float>(tap), taps.filter_scale);
  }

  CUACTOR_HOST_DEVICE static std::uint32_t offset(const General::Taps& taps, int tap) {
    const int inside =
        std::min(std::max(static_cast<int>(taps.first) + tap, 0), static_cast<int>(taps.edge));
    return static_cast<std::uint32_t>(inside) * static_cast<std::uint32_t>(taps.stride);
  }
};

}  // namespace cuactor::detail
