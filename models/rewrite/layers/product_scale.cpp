// (x W + b) * c, where the constant c differs only between columns, becomes x (W c) + b c. That is
// the layer scale of ConvNeXt and of many vision transformers. A Transpose may come before the Mul.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/layers/fusions.hpp>
#include <cuactor/models/rewrite/layers/linear_layer.hpp>
#include <cuactor/models/rewrite/layers/transposed_value.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// A larger scale gives a result its units, as in a regression. Narrowing may have to keep that in
/// f32, which it cannot see once the scale is hidden in weights of moderate size.
constexpr double largest_factor_in_f16 = 0x1p8;

/// The smallest magnitude but 0 among the factors. If they are not known, it could be any.
double smallest_factor(const Editor& editor, ValueId factors) {
  const std::optional<HostArray>& known = editor.value(factors).known;
  if (!known) {
    return 0;
  }
  double smallest = std::numeric_limits<double>::infinity();
  for (const double factor : known->to_reals()) {
    smallest = factor != 0 ? std::min(smallest, std::abs(factor)) : smallest;
  }
  return smallest;
}

/// Whether the value is only added to another activation, as a block's result is to its input.
bool is_residual_branch(const Editor& editor, ValueId y) {
  const Node* add = editor.only_user(y, "Add");
  return add != nullptr && other_input(*add, y) != y &&
         !editor.value(other_input(*add, y)).is_constant;
}

/// Whether the weights that give y neither overflow nor vanish when they are scaled. A layer scale
/// may well be 1e-6, and f16 has no normal number below 6e-5. Single columns of a residual branch
/// may vanish, since the sum would round them away too.
bool scaled_weights_fit(const Editor& editor, ValueId weights, ValueId factors, ValueId y) {
  const std::optional<double> largest = magnitude_of_constant(editor, factors);
  if (editor.narrow_dtype(weights) != DType::f16) {
    return !largest || *largest <= 0x1p20;
  }
  if (!largest || *largest > largest_factor_in_f16) {
    return false;
  }
  const double least = is_residual_branch(editor, y) ? *largest : smallest_factor(editor, factors);
  if (const std::optional<double> weight = magnitude_of_constant(editor, weights)) {
    return least * *weight >= 0x1p-10 && *largest * *weight <= 0x1p14;
  }
  return least >= 0x1p-6 && *largest <= 1;
}

}  // namespace

void fold_product_scale(Editor& editor, const Node& node) {
  if (!is_builtin(node, "Mul")) {
    return;
  }
  const ValueId scaled = node.inputs[editor.value(node.inputs[0]).is_constant ? 1 : 0];
  const ValueId factors = other_input(node, scaled);
  const TransposedValue product(editor, scaled);
  std::optional<LinearLayer> layer = LinearLayer::private_producer(editor, product.source());
  if (!layer || !layer->is_dense() || !layer->is_cheap_to_copy() ||
      !editor.value(factors).is_constant || editor.shape(node.outputs[0]) != editor.shape(scaled) ||
      !scaled_weights_fit(editor, layer->weights(), factors, node.outputs[0])) {
    return;
  }
  if (const ValueId by_column = layer->per_channel(product.undo(factors)); by_column != no_value) {
    layer->scale(by_column);
    editor.replace(node.outputs[0], product.redo(layer->add()));
  }
}

}  // namespace cuactor::detail::ir
