#pragma once

// Nearest and linear resizing of images and volumes, for the host and CUDA alike. The jobs
// of any_axes.hpp spend far longer on finding an element than on moving it. These find it with a
// few 32-bit multiplications, which are exact, and then move several channels.

#include <algorithm>
#include <cstdint>
#include <optional>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/resize/geometry.hpp>

namespace cuactor::detail {

/// A resizing whose axes are, in y's memory order: channels, two or three resized axes, planes and
/// samples. NCHW has one channel in this sense, and C planes. Strides count what is moved at once:
/// an element, or with `vectorized` 16 bytes of channels.
struct ImageResizing {
  /// Without vectors, a job makes the same pixel of so many planes.
  static constexpr int planes_together = 4;

  struct Axis {
    Divisor size{1};
    std::uint32_t x_stride = 0;
    std::uint32_t y_stride = 0;
  };

  /// The two elements of x around a position, and the weight of the second.
  struct Neighbours {
    std::uint32_t low;
    std::uint32_t high;
    float fraction;
  };

  /// Element `i` lies at `(i * step + start) / divisor`. For nearest, `start` includes the
  /// rounding.
  struct ResizedAxis : Axis {
    std::int32_t step = 0;
    std::int32_t start = 0;
    Divisor divisor{1};
    float reciprocal = 1;
    /// The last element of x.
    std::uint32_t edge = 0;

    [[nodiscard]] CUACTOR_HOST_DEVICE Neighbours neighbours(std::uint32_t index) const {
      const std::int32_t above = (static_cast<std::int32_t>(index) * step) + start;
      const auto [whole, rest] = divisor.divide(static_cast<std::uint32_t>(std::max(above, 0)));
      return {std::min(whole, edge) * x_stride, std::min(whole + 1, edge) * x_stride,
              static_cast<float>(rest) * reciprocal};
    }
  };

  struct Pixel {
    /// In the job's first plane. That in x leaves the resized axes out.
    std::uint32_t x;
    std::uint32_t y;
    Neighbours columns;
    Neighbours rows;
    /// Only in a volume.
    Neighbours layers;
    std::uint32_t column;
    std::uint32_t row;
    /// From the job's first plane on.
    int planes_left;
  };

  /// Nothing if the resizing is not of this kind, or its numbers do not fit 32 bits.
  static std::optional<ImageResizing> of(const TensorView& x, const TensorView& y,
                                         const ResizeGeometry& geometry);

  bool vectorized = false;
  bool is_volume = false;
  /// Whether the filter is cubic or antialiases. See filter_images.hpp.
  bool has_wide_filter = false;
  Axis channels;
  ResizedAxis across;
  ResizedAxis down;
  /// Only in a volume.
  ResizedAxis deep;
  /// Its size counts the groups of planes that jobs take, and its strides single planes.
  Axis planes;
  Axis samples;
  std::uint32_t plane_count = 1;
  std::int64_t jobs = 0;

  template <int together, bool volume = false>
  [[nodiscard]] CUACTOR_HOST_DEVICE Pixel locate(std::int64_t job) const {
    const auto channel = channels.size.divide(static_cast<std::uint32_t>(job));
    const auto column = across.size.divide(channel.quotient);
    const auto row = down.size.divide(column.quotient);
    const auto layer = volume ? deep.size.divide(row.quotient) : Divisor::Division{row.quotient, 0};
    const auto [sample, group] = planes.size.divide(layer.quotient);
    const std::uint32_t plane = group * together;
    return {.x = (channel.remainder * channels.x_stride) + (plane * planes.x_stride) +
                 (sample * samples.x_stride),
            .y = (channel.remainder * channels.y_stride) + (column.remainder * across.y_stride) +
                 (row.remainder * down.y_stride) + (layer.remainder * deep.y_stride) +
                 (plane * planes.y_stride) + (sample * samples.y_stride),
            .columns = across.neighbours(column.remainder),
            .rows = down.neighbours(row.remainder),
            .layers = volume ? deep.neighbours(layer.remainder) : Neighbours{},
            .column = column.remainder,
            .row = row.remainder,
            .planes_left = static_cast<int>(plane_count - plane)};
  }
};

/// `width` is one, or for a vectorized resizing `full_width<T>`.
template <class T, int width, Interpolation interpolation, bool volume>
struct ResizeImages {
  static constexpr int together = width == 1 ? ImageResizing::planes_together : 1;
  static constexpr int linear_taps = volume ? 8 : 4;
  static constexpr int taps = interpolation == Interpolation::nearest ? 1 : linear_taps;
  using Vector = AlignedVector<T, width>;

  ImageResizing images;
  const T* x;
  T* y;

  CUACTOR_HOST_DEVICE void operator()(std::int64_t job) const {
    const ImageResizing::Pixel pixel = images.locate<together, volume>(job);
    // All loads come before any store, so that a GPU has them in flight at once.
    Vector loaded[together][taps];
    static_for<together>([&](int plane) {
      // A plane past the last repeats it, and is not stored.
      const std::uint32_t start =
          pixel.x + (std::min(plane, pixel.planes_left - 1) * images.planes.x_stride);
      static_for<taps>([&](int tap) {
        const std::uint32_t at = start + (tap / 4 == 0 ? pixel.layers.low : pixel.layers.high) +
                                 (tap % 4 / 2 == 0 ? pixel.rows.low : pixel.rows.high) +
                                 (tap % 2 == 0 ? pixel.columns.low : pixel.columns.high);
        loaded[plane][tap] = Vector::load(x + (at * width));
      });
    });
    static_for<together>([&](int plane) {
      const Vector result = combine(loaded[plane], pixel);
      if (plane < pixel.planes_left) {
        result.store(y + ((pixel.y + (plane * images.planes.y_stride)) * width));
      }
    });
  }

  CUACTOR_HOST_DEVICE static Vector combine(const Vector (&corners)[taps],
                                            [[maybe_unused]] const ImageResizing::Pixel& pixel) {
    if constexpr (taps == 1) {
      return corners[0];
    } else {
      const auto mix = [](float low, float high, float fraction) {
        return ((1 - fraction) * low) + (fraction * high);
      };
      Vector result;
      static_for<width>([&](int component) {
        const auto row = [&](int left) {
          return mix(widen(corners[left].values[component]),
                     widen(corners[left + 1].values[component]), pixel.columns.fraction);
        };
        float value = mix(row(0), row(2), pixel.rows.fraction);
        if constexpr (volume) {
          value = mix(value, mix(row(4), row(6), pixel.rows.fraction), pixel.layers.fraction);
        }
        result.values[component] = convert<T>(value);
      });
      return result;
    }
  }
};

}  // namespace cuactor::detail
