#pragma once

#include <cstddef>
#include <cstdint>

#include <cuactor/models/ir/graph.hpp>

namespace cuactor::detail::ir {

/// What an operator does with floating values, which decides whether it can do so in 16 bits.
enum class Role : std::uint8_t {
  /// It stays f32, as every operator does that is not listed, and every custom one.
  f32,
  /// The same, and its result has a much wider range than its input: a power or an exponential.
  power,

  // These run narrow if an input is narrow already, and the others can be rounded.
  /// It rearranges its first input, so a cast can come before it as well as after it.
  view,
  /// No result is larger in magnitude than the largest input.
  selection,
  arithmetic,
  /// Its result is small whatever the input, like a softmax's.
  bounded,

  // These run narrow, unless an input is known not to fit.
  /// A gather. From a constant matrix it is an embedding, and otherwise a selection.
  lookup,
  /// A pool or a resize.
  window,
  product,
  convolution,
  recurrent,
  attention,
  norm,
};

Role role_of(const Node& node);

/// Whether the node multiplies by this input, as by a matrix or a filter.
bool is_factor(const Node& node, std::size_t input);
/// Whether the input is added to an attention's scores.
bool is_score_mask(const Node& node, std::size_t input);
/// Whether the input keeps its dtype when the node runs narrow.
bool keeps_dtype(const Node& node, std::size_t input);

}  // namespace cuactor::detail::ir
