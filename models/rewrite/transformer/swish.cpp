// x sigmoid(alpha x). That is SiLU if alpha is 1, and "quick GELU" if it is 1.702.

#include <cuactor/models/rewrite/transformer/fusions.hpp>
#include <cuactor/models/rewrite/transformer/polynomial.hpp>

namespace cuactor::detail::ir {

void fuse_swish(Editor& editor, const Node& node) {
  if (!is_builtin(node, "Sigmoid")) {
    return;
  }
  const Polynomial argument = polynomial_of(editor, node.inputs[0]);
  const ValueId x = variable_of(argument);
  if (argument.size() != 1 || !argument.contains({x})) {
    return;
  }
  if (const ValueId y = gated_product(editor, x, node.outputs[0], 1); y != no_value) {
    editor.replace(y, editor.add("Swish", {x}, {{"alpha", argument.at({x})}}));
  }
}

}  // namespace cuactor::detail::ir
