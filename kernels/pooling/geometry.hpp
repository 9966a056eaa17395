#pragma once

// Where pooling's windows lie, for the host and CUDA alike. Dilation costs divisions, so it is a
// template argument: with `dilated` false, every dilation must be one.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/pooling/parameters.hpp>

namespace cuactor::detail {

/// The part of one window that lies within x. It is never empty.
struct PoolBox {
  std::int64_t first = 0;
  std::array<std::int64_t, max_spatial_rank> sizes{};
  std::array<std::int64_t, max_spatial_rank> strides{};

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t count() const {
    return sizes[0] * sizes[1] * sizes[2];
  }

  /// Where element number `index` lies in x.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t at(std::int64_t index) const {
    const std::int64_t row = index / sizes[2];
    const std::int64_t plane = sizes[0] == 1 ? 0 : row / sizes[1];
    return first + (plane * strides[0]) + ((row - (plane * sizes[1])) * strides[1]) +
           ((index - (row * sizes[2])) * strides[2]);
  }

  /// Calls `function(at(index))` for every index, without dividing.
  template <class Function>
  CUACTOR_HOST_DEVICE void for_each(const Function& function) const {
    for (std::int64_t plane = 0; plane < sizes[0]; ++plane) {
      for (std::int64_t row = 0; row < sizes[1]; ++row) {
        const std::int64_t start = first + (plane * strides[0]) + (row * strides[1]);
        for (std::int64_t column = 0; column < sizes[2]; ++column) {
          function(start + (column * strides[2]));
        }
      }
    }
  }
};

/// A pooling, always over three spatial axes: missing ones come first, with size one.
struct PoolGeometry {
  /// For each output: its offset in y, that of its sample and channel in x, and where its window
  /// starts along each padded spatial axis.
  using Outputs = OffsetCalculator<2 + max_spatial_rank>;

  /// What one window covers along one axis.
  struct Span {
    std::int64_t begin;
    std::int64_t size;
    /// What an average divides by.
    std::int64_t counted;
  };

  struct Axis {
    std::int64_t input = 1;
    std::int64_t x_stride = 0;
    std::int64_t window = 1;
    std::int64_t before = 0;
    std::int64_t after = 0;
    std::int64_t dilation = 1;

    /// How many of a window's taps lie less than `distance` past its start.
    [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t taps_within(std::int64_t distance) const {
      if (distance <= 0) {
        return 0;
      }
      return std::min(dilation == 1 ? distance : ((distance - 1) / dilation) + 1, window);
    }
  };

  static PoolGeometry of(const Layout& x, const Layout& y, const PoolParameters& parameters);

  Outputs outputs;
  std::array<Axis, max_spatial_rank> axes;
  PoolMode mode;
  Blend blend;

  /// For the window that starts at `padded_start`, counted from the start of the padding.
  template <bool dilated = false>
  [[nodiscard]] CUACTOR_HOST_DEVICE Span span(std::size_t index, std::int64_t padded_start) const {
    const Axis& axis = axes[index];
    const std::int64_t start = padded_start - axis.before;
    if constexpr (dilated) {
      const std::int64_t skipped = axis.taps_within(-start);
      const std::int64_t size = axis.taps_within(axis.input - start) - skipped;
      return {start + (skipped * axis.dilation), size,
              mode == PoolMode::average ? axis.taps_within(axis.input + axis.after - start) : size};
    } else {
      const std::int64_t end = std::min(start + axis.window, axis.input + axis.after);
      const std::int64_t begin = std::max<std::int64_t>(start, 0);
      const std::int64_t size = std::min(end, axis.input) - begin;
      return {begin, size, mode == PoolMode::average ? end - start : size};
    }
  }

  template <bool dilated = false>
  [[nodiscard]] CUACTOR_HOST_DEVICE PoolBox box(const Outputs::Offsets& output) const {
    PoolBox box{.first = output[1]};
    for (std::size_t index = 0; index < max_spatial_rank; ++index) {
      const Span covered = span<dilated>(index, output[2 + index]);
      box.first += covered.begin * axes[index].x_stride;
      box.sizes[index] = covered.size;
      box.strides[index] = axes[index].x_stride;
      if (dilated && covered.size > 1) {
        box.strides[index] *= axes[index].dilation;
      }
    }
    return box;
  }

  /// What divides the maximum or the sum over an output's box. It may not fit an integer.
  template <class Real, bool dilated = false>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real divisor(const Outputs::Offsets& output) const {
    Real product = 1;
    for (std::size_t index = 0; mode != PoolMode::max && index < max_spatial_rank; ++index) {
      product *= static_cast<Real>(span<dilated>(index, output[2 + index]).counted);
    }
    return product;
  }
};

}  // namespace cuactor::detail
