#pragma once

// The attributes that convolutions and pools share: `strides`, `dilations`, `pads` and `auto_pad`.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <cuactor/kernels/common/padding.hpp>
#include <cuactor/kernels/common/window.hpp>
#include <cuactor/models/ir/graph.hpp>

namespace cuactor::detail::ir {

enum class AutoPad : std::uint8_t { not_set, valid, same_upper, same_lower };

AutoPad auto_pad_of(const Attributes& attributes);

/// One figure for each of `rank` spatial axes, each from `least` to 2^30. So a sum of a few
/// products of two figures cannot overflow.
Dims spatial_figures(std::string_view name, std::span<const std::int64_t> figures, std::size_t rank,
                     std::int64_t least);
/// The same from an attribute. If that is absent, each is `least`.
Dims spatial_attribute(const Attributes& attributes, std::string_view name, std::size_t rank,
                       std::int64_t least);
/// The sizes after the first two of a shape [N, C, ...], which are checked likewise.
Dims spatial_sizes(const Dims& shape);

/// A window of this size, with the node's strides and dilations, and its `pads` unless it has an
/// `auto_pad`. It declines more than `most_axes`, which can be up to 4.
Window stated_window(const Attributes& attributes, std::span<const std::int64_t> size,
                     std::size_t rank, std::size_t most_axes = max_spatial_rank);
/// The same with the padding that `auto_pad` asks for, over an x of shape [N, C, ...].
Window window_over(const Dims& x, const Attributes& attributes, std::span<const std::int64_t> size);

/// How many elements a window spans, from its first tap to its last.
std::int64_t extent_of(const Window& window, std::size_t axis);
/// Gives each end half. An odd element goes after for `same_upper`, and otherwise before.
void split_padding(Window& window, std::size_t axis, std::int64_t total, AutoPad auto_pad);
Padding padding_of(const Window& window);

/// For `Operator::check`.
void check_window_attributes(const Node& node);

}  // namespace cuactor::detail::ir
