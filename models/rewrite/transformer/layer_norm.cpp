// d / sqrt(mean(d²) + epsilon) * scale + bias, where d is x - mean(x).

#include <cuactor/models/rewrite/transformer/fusions.hpp>
#include <cuactor/models/rewrite/transformer/root_mean_square.hpp>

namespace cuactor::detail::ir {

void fuse_layer_norm(Editor& editor, const Node& node) {
  const std::optional<DivisionByRms> division = as_division_by_rms(editor, node);
  if (!division) {
    return;
  }
  // Some models compute d twice: once to square it, and once to divide it.
  const Node* squared = editor.producer(division->squared, "Sub");
  const Node* divided = editor.producer(division->numerator, "Sub");
  if (squared == nullptr || divided == nullptr || squared->inputs != divided->inputs) {
    return;
  }
  const ValueId x = divided->inputs[0];
  const Node* mean = editor.producer(divided->inputs[1]);
  if (mean == nullptr || axes_of_mean(editor, *mean) != division->axes || mean->inputs[0] != x) {
    return;
  }
  // If d is needed elsewhere, it is better to keep it, and make the rest an RMS norm.
  const std::size_t uses = editor.use_count(division->squared) +
                           (squared == divided ? 0 : editor.use_count(division->numerator));
  if (uses == (is_builtin(*division->square, "Mul") ? 3U : 2U)) {
    replace_by_norm(editor, *division, "LayerNormalization", x);
  }
}

}  // namespace cuactor::detail::ir
