#pragma once

// Where channels cannot be loaded in vectors, as in NCHW, a GPU thread pools a single element. The
// 64-bit arithmetic of geometry.hpp then takes longer than the memory does. These jobs have 32-bit
// indices and any strides. They see three spatial axes: missing ones come first, with size one.

#include <algorithm>
#include <cstdint>
#include <optional>

#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/pooling/gradient.hpp>

namespace cuactor::detail {

/// An element's coordinates.
struct ImageSite {
  int sample;
  int channel;
  int plane;
  int row;
  int column;
};

/// A layout of [N, C, D, H, W], or of [N, C, H, W] as one plane, or of [N, C, W] as one row.
class ImageLayout {
 public:
  /// Whether it has elements, and offsets of 31 bits.
  static bool can_hold(const Layout& layout);

  ImageLayout() = default;
  explicit ImageLayout(const Layout& layout);

  /// That of element number `index`, in the order of memory if channels are first or last.
  [[nodiscard]] CUACTOR_HOST_DEVICE ImageSite site(std::int64_t index) const {
    auto rest = static_cast<std::uint32_t>(index);
    const auto split_off = [&](const Divisor& size) {
      const Divisor::Division division = size.divide(rest);
      rest = division.quotient;
      return static_cast<int>(division.remainder);
    };
    const int inner_channel = channels_last_ ? split_off(channels_) : 0;
    const int column = split_off(width_);
    const int row = split_off(height_);
    const int plane = split_off(depth_);
    const int channel = channels_last_ ? inner_channel : split_off(channels_);
    return {static_cast<int>(rest), channel, plane, row, column};
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE int offset(const ImageSite& site) const {
    return (site.sample * strides_.sample) + (site.channel * strides_.channel) +
           (site.plane * strides_.plane) + (site.row * strides_.row) +
           (site.column * strides_.column);
  }

 private:
  Divisor channels_;
  Divisor depth_;
  Divisor height_;
  Divisor width_;
  bool channels_last_ = false;
  ImageSite strides_{};
};

/// The windows along one axis.
struct ImagePoolAxis {
  struct Range {
    int begin;
    int end;
  };

  /// The elements of x in an output's window.
  [[nodiscard]] CUACTOR_HOST_DEVICE Range taps(int output) const {
    const int start = start_of(output);
    return {std::max(start, 0), std::min(start + window, input)};
  }
  /// What an average over that window divides by.
  [[nodiscard]] CUACTOR_HOST_DEVICE int counted(int output) const {
    const int start = start_of(output);
    return std::min(start + window, counted_range.end) - std::max(start, counted_range.begin);
  }
  /// The outputs whose windows hold an element of x.
  [[nodiscard]] CUACTOR_HOST_DEVICE Range holders(int position) const {
    const auto steps_in = [&](int distance) {
      return static_cast<int>(stride.divide(static_cast<std::uint32_t>(distance)).quotient);
    };
    const int padded = position + before;
    return {padded < window ? 0 : steps_in(padded - window) + 1,
            std::min(steps_in(padded) + 1, outputs)};
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE int start_of(int output) const {
    return (output * static_cast<int>(stride.value())) - before;
  }

  int input = 1;
  int outputs = 1;
  int window = 1;
  int before = 0;
  Divisor stride{};
  /// x, with its padding if that counts.
  Range counted_range{0, 1};
};

struct ImagePool {
  /// None for dilation, or for figures that need more than 32 bits.
  static std::optional<ImagePool> of(const Layout& x, const Layout& y,
                                     const PoolParameters& parameters);

  /// Calls `function(element, its index within the channel)` over an output's window, row by row.
  template <class T, class Function>
  CUACTOR_HOST_DEVICE void for_each_tap(const T* elements, const ImageSite& output,
                                        const Function& function) const {
    // A GPU thread makes this many loads before it waits for the first.
    constexpr int batch = 3;
    const ImagePoolAxis::Range planes = deep.taps(output.plane);
    const ImagePoolAxis::Range rows = down.taps(output.row);
    const ImagePoolAxis::Range columns = across.taps(output.column);
    for_each_row(planes, rows, [&](int plane, int row) {
      for (int first = columns.begin; first < columns.end; first += batch) {
        T taps[batch];
        static_for<batch>([&](int turn) {
          const int column = std::min(first + turn, columns.end - 1);
          taps[turn] = elements[x.offset({output.sample, output.channel, plane, row, column})];
        });
        static_for<batch>([&](int turn) {
          if (first + turn < columns.end) {
            function(widen(taps[turn]), position(plane, row, first + turn));
          }
        });
      }
    });
  }

  template <class Function>
  CUACTOR_HOST_DEVICE static void for_each_row(ImagePoolAxis::Range planes,
                                               ImagePoolAxis::Range rows,
                                               const Function& function) {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int plane = planes.begin; plane < planes.end; ++plane) {
      for (int row = rows.begin; row < rows.end; ++row) {
        function(plane, row);
      }
    }
  }

  /// The index of an element of x within its channel.
  [[nodiscard]] CUACTOR_HOST_DEVICE int position(int plane, int row, int column) const {
    return (((plane * down.input) + row) * across.input) + column;
  }

  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real divisor(const ImageSite& output) const {
    return static_cast<Real>(deep.counted(output.plane)) *
           static_cast<Real>(down.counted(output.row)) *
           static_cast<Real>(across.counted(output.column));
  }

  ImageLayout x;
  ImageLayout y;
  ImagePoolAxis deep;
  ImagePoolAxis down;
  ImagePoolAxis across;
  bool averages;
  Blend blend;
};

/// Pools one window. It writes y, where the maximum is within its channel, or both.
template <class T>
struct PoolImageWindow {
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    using Real = Accumulator<T>;
    const ImageSite output = pool.y.site(index);
    Real result = 0;
    if (pool.averages) {
      pool.for_each_tap(x, output, [&](Real value, int /*position*/) { result += value; });
      result /= pool.divisor<Real>(output);
    } else {
      Winner<Real, int> winner;
      pool.for_each_tap(x, output, [&](Real value, int position) { winner.take(value, position); });
      result = winner.value;
      if (winners != nullptr) {
        winners[winner_layout.offset(output)] = winner.index;
      }
    }
    if (y != nullptr) {
      blend_into<1>(y + pool.y.offset(output), pool.blend, [&](int) { return result; });
    }
  }

  ImagePool pool;
  const T* x;
  T* y;
  std::int64_t* winners;
  ImageLayout winner_layout;
};

/// Sums one element of dx over the windows that hold it. The pool's layouts are those of dx and dy.
template <class T>
struct GatherImageGradient {
  CUACTOR_HOST_DEVICE void operator()(std::int64_t index) const {
    using Real = Accumulator<T>;
    const ImageSite input = pool.x.site(index);
    const int position = pool.position(input.plane, input.row, input.column);
    const ImagePoolAxis::Range planes = pool.deep.holders(input.plane);
    const ImagePoolAxis::Range rows = pool.down.holders(input.row);
    const ImagePoolAxis::Range columns = pool.across.holders(input.column);
    Real sum = 0;
    ImagePool::for_each_row(planes, rows, [&](int plane, int row) {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
      for (int column = columns.begin; column < columns.end; ++column) {
        const ImageSite output{input.sample, input.channel, plane, row, column};
        const Real upstream = widen(dy[pool.y.offset(output)]);
        if (pool.averages) {
          sum += upstream / pool.divisor<Real>(output);
        } else {
          sum += winners[winner_layout.offset(output)] == position ? upstream : 0;
        }
      }
    });
    blend_into<1>(dx + pool.x.offset(input), pool.blend, [&](int) { return sum; });
  }

  ImagePool pool;
  T* dx;
  const T* dy;
  const std::int64_t* winners;
  ImageLayout winner_layout;
};

}  // namespace cuactor::detail
