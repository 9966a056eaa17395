// x clip(x + 3, 0, 6) / 6, and x clip(x / 6 + 0.5, 0, 1) with a `Clip` or a `HardSigmoid`.

#include <optional>

#include <cuactor/models/rewrite/transformer/fusions.hpp>
#include <cuactor/models/rewrite/transformer/polynomial.hpp>

namespace cuactor::detail::ir {
namespace {

/// A bound of a `Clip`, which is an attribute before opset 11.
std::optional<double> known_clip_bound(const Editor& editor, const Node& clip, const char* name,
                                       std::size_t input) {
  return clip.attributes.has(name) ? clip.attributes.real(name)
                                   : editor.scalar(input_of(clip, input));
}

}  // namespace

void fuse_hard_swish(Editor& editor, const Node& node) {
  const bool is_clip = is_builtin(node, "Clip");
  if (!is_clip && !is_builtin(node, "HardSigmoid")) {
    return;
  }
  Polynomial argument = polynomial_of(editor, node.inputs[0]);
  const ValueId x = variable_of(argument);
  double top = 1;
  if (is_clip) {
    top = known_clip_bound(editor, node, "max", 2).value_or(0);
    if (known_clip_bound(editor, node, "min", 1) != 0 || (top != 1 && top != 6)) {
      return;
    }
  } else {
    for (auto& [term, coefficient] : argument) {
      coefficient *= node.attributes.real("alpha", 0.2);
    }
    argument[{}] += node.attributes.real("beta", 0.5);
  }
  if (!is_about(argument, {{{}, top / 2}, {{x}, top / 6}}, editor.dtype(node.inputs[0]))) {
    return;
  }
  if (const ValueId y = gated_product(editor, x, node.outputs[0], 1 / top); y != no_value) {
    editor.replace(y, editor.add("HardSwish", {x}));
  }
}

}  // namespace cuactor::detail::ir
