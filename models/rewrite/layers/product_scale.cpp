// (x W + b) * c, where the constant c differs only between columns, becomes x (W c) + b c. That is
// the layer scale of ConvNeXt and of many vision transformers. A Transpose may come before the Mul.

#include <algorithm>
#include <cmath>
#include <optional>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/layers/fusions.hpp>
#include <cuactor/models/rewrite/layers/linear_layer.hpp>
#include <cuactor/models/rewrite/layers/transposed_value.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// The largest magnitude in a constant, if it is known or was measured at load.
std::optional<double> magnitude_of_constant(const Editor& editor, ValueId id) {
  const Value& value = editor.value(before_views(editor, id));
  if (value.known) {
    double largest = 0;
    for (const double element : value.known->to_reals()) {
      largest = std::max(largest, std::abs(element));
    }
    return largest;
  }
  const auto found = editor.context().magnitudes.find(value.initializer);
  return found == editor.context().magnitudes.end() ? std::nullopt : std::optional(found->second);
}

/// Whether the scaled weights neither overflow nor vanish. A layer scale may well be 1e-6, and f16
/// has no normal number below 6e-5.
bool scaled_weights_fit(const Editor& editor, ValueId weights, ValueId factors) {
  const std::optional<double> factor = magnitude_of_constant(editor, factors);
  if (editor.narrow_dtype(weights) != DType::f16) {
    return !factor || *factor <= 0x1p20;
  }
  const std::optional<double> weight = magnitude_of_constant(editor, weights);
  if (factor && weight) {
    return *factor * *weight >= 0x1p-10 && *factor * *weight <= 0x1p14;
  }
  return factor && *factor >= 0x1p-6 && *factor <= 1;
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
      !scaled_weights_fit(editor, layer->weights(), factors)) {
    return;
  }
  if (const ValueId by_column = layer->per_channel(product.undo(factors)); by_column != no_value) {
    layer->scale(by_column);
    editor.replace(node.outputs[0], product.redo(layer->add()));
  }
}

}  // namespace cuactor::detail::ir
