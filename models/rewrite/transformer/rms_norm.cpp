// x / sqrt(mean(x²) + epsilon) * scale

#include <cuactor/models/rewrite/transformer/fusions.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>
#include <cuactor/models/rewrite/transformer/root_mean_square.hpp>

namespace cuactor::detail::ir {

void fuse_rms_norm(Editor& editor, const Node& node) {
  const std::optional<DivisionByRms> division = as_division_by_rms(editor, node);
  // T5 casts x to f32 twice: once to square it, and once to divide it.
  if (division &&
      before_widening(editor, division->numerator) == before_widening(editor, division->squared)) {
    replace_by_norm(editor, *division, "RMSNormalization", division->numerator);
  }
}

}  // namespace cuactor::detail::ir
