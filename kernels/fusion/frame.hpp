#pragma once

#include <cstddef>
#include <optional>

#include <cuactor/base/layout.hpp>

namespace cuactor::detail {

/// A way to fold the axes of one shape, and of those that broadcast to it, into cuDNN's few.
struct Frame {
  /// The folded layout. None if `operand` is broadcast along only some of the axes that merge.
  [[nodiscard]] std::optional<Layout> fold(const Dims& operand) const;
  /// That layout again, with the axes of `operand`, which must fold.
  [[nodiscard]] Layout unfold(const Dims& operand) const;

  Dims shape{};
  /// The folded axis that each of those goes into. Axes that merge keep their order.
  Dims axes{};
  std::size_t rank = 4;
  Format format = Format::channels_last;
};

/// [N, C, H, W] or [N, C, D, H, W].
Frame image_frame(const Dims& shape, Format format);
/// [B, M, N], where channels last means column-major.
Frame matrix_frame(const Dims& shape, Format format);
/// [outer, inner, middle, 1] in channels last, for row-major axes that are cut into three runs.
Frame split_frame(const Dims& shape, std::size_t middle, std::size_t inner);

}  // namespace cuactor::detail
