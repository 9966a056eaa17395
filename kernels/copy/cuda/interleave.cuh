#pragma once

// A copy that transposes a few channels, as between the NCHW and the NHWC of an RGB image. It needs
// no tiles: a warp's loads fall in one run for each channel, or use much of the sectors of one run.
// So a thread gathers neighbours of the destination, and stores them as one vector.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>

namespace cuactor::detail {

/// The destination's two innermost axes are a *matrix* without gaps, in whole vectors. Offsets
/// within it have 31 bits.
struct InterleavedMatrices {
  /// For merged layouts, with the destination's innermost axis first. None unless the source's is
  /// the second, and one of the two is short.
  static std::optional<InterleavedMatrices> of(const TensorView& to, const Layout& from,
                                               int width) {
    constexpr std::int64_t most_gathered_planes = 8;
    constexpr std::int64_t most_skipped_channels = 4;
    if (to.rank() < 2 || to.strides[0] != 1 || to.strides[1] != to.shape[0] ||
        from.strides[1] != 1 || std::max(to.extent(), from.extent()) > INT32_MAX ||
        (to.shape[0] > most_gathered_planes && to.shape[1] > most_skipped_channels)) {
      return std::nullopt;
    }
    const std::int64_t elements = to.shape[0] * to.shape[1];
    if (elements % width != 0 || to.alignment() < width * size_of(to.dtype) ||
        std::any_of(to.strides.begin() + 2, to.strides.end(),
                    [&](std::int64_t stride) { return stride % width != 0; })) {
      return std::nullopt;
    }
    Layout to_starts = to.layout();
    Layout from_starts = from;
    to_starts.shape[0] = to_starts.shape[1] = from_starts.shape[0] = from_starts.shape[1] = 1;
    return InterleavedMatrices{Divisor(elements), Divisor(to.shape[0]),
                               static_cast<std::uint32_t>(from.strides[0]),
                               OffsetCalculator<2>({&to_starts, &from_starts})};
  }

  Divisor elements;
  Divisor columns;
  /// In the source.
  std::uint32_t column_stride;
  /// Where each matrix starts in the destination and the source.
  OffsetCalculator<2> starts;
};

template <class To, class From>
struct InterleaveJob {
  static constexpr int width = std::min(full_width<To>, 8);

  /// Stores vector number `index`.
  __device__ void operator()(std::int64_t index) const {
    const auto [matrix, first] =
        matrices.elements.divide(static_cast<std::uint32_t>(index) * width);
    const auto start = matrices.starts.at(matrix);
    const From* source = from + start[1];
    From values[width];
    static_for<width>([&](int component) {
      const auto [row, column] = matrices.columns.divide(first + component);
      values[component] = source[row + (column * matrices.column_stride)];
    });
    AlignedVector<To, width> converted;
    static_for<width>([&](int component) {
      if constexpr (std::is_same_v<To, From>) {
        converted.values[component] = values[component];
      } else {
        converted.values[component] = convert<To>(values[component]);
      }
    });
    converted.store(to + start[0] + first);
  }

  To* to;
  const From* from;
  InterleavedMatrices matrices;
};

}  // namespace cuactor::detail
