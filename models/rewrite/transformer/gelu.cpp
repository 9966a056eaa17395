// x (1 + erf(x / √2)) / 2, and x (1 + tanh(√(2 / π) (x + 0.044715 x³))) / 2.

#include <numbers>

#include <cuactor/models/rewrite/transformer/fusions.hpp>
#include <cuactor/models/rewrite/transformer/polynomial.hpp>

namespace cuactor::detail::ir {

void fuse_gelu(Editor& editor, const Node& node) {
  const bool is_exact = is_builtin(node, "Erf");
  if (!is_exact && !is_builtin(node, "Tanh")) {
    return;
  }
  const Polynomial argument = polynomial_of(editor, node.inputs[0]);
  const ValueId x = variable_of(argument);
  constexpr double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Polynomial wanted = is_exact ? Polynomial{{{x}, 1 / std::numbers::sqrt2}}
                                     : Polynomial{{{x}, slope}, {{x, x, x}, slope * 0.044715}};
  if (!is_about(argument, wanted, editor.dtype(node.inputs[0]))) {
    return;
  }
  if (const ValueId y = gated_product(editor, x, node.outputs[0], 0.5, 0.5); y != no_value) {
    editor.replace(y, editor.add("Gelu", {x}, {{"approximate", is_exact ? "none" : "tanh"}}));
  }
}

}  // namespace cuactor::detail::ir
