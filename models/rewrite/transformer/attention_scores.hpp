#pragma once

// The way from the product q kᵀ to the softmax of an attention, and how it becomes a scale and a
// bias.

#include <optional>
#include <vector>

#include <cuactor/models/rewrite/editor.hpp>

namespace cuactor::detail::ir {

/// The most nodes that a rewrite follows between two parts of an attention.
inline constexpr int longest_attention_chain = 10;

/// A node that scales, masks, casts or reshapes the scores, and its input that holds them.
struct ScoreStep {
  const Node* node = nullptr;
  ValueId scores = no_value;
};

struct ScorePath {
  /// The `MatMul` of q and kᵀ.
  const Node* product = nullptr;
  /// In the order in which they run.
  std::vector<ScoreStep> steps{};
  /// The scores as [batch, heads, queries, keys].
  Dims frame{};
};

/// Goes back from the input of a softmax. Nothing else may use the scores on the way.
std::optional<ScorePath> path_of_scores(const Editor& editor, ValueId scores);

/// The scores are scale * q kᵀ + bias.
struct ScoreTerms {
  double scale = 1;
  /// `no_value`, or of a shape that broadcasts to the frame.
  ValueId bias = no_value;
};

/// Adds the nodes that make one bias of all masks. Throws `Exception` for a mask that is no bias.
ScoreTerms terms_of_scores(Editor& editor, const ScorePath& path);

/// Whether the node only regroups the axes before the last two.
bool regroups_matrices(const Editor& editor, const Node& node);
/// `shape`, with its last two sizes taken from `matrices`. Both have at least two axes.
Dims with_matrices_of(Dims shape, const Dims& matrices);
/// Takes matrices whose other axes broadcast to those of `shape`, and gives them with four axes, of
/// which the first two broadcast to those of `frame`.
ValueId add_in_frame(Editor& editor, ValueId x, const Dims& shape, const Dims& frame);

}  // namespace cuactor::detail::ir
