// A batch norm only scales and shifts each channel, so the weights and the bias of a Conv, a
// ConvTranspose or a Gemm before it can do that. Some exporters spell it layer(x) * a + b.

#include <algorithm>
#include <cmath>

#include <cuactor/models/rewrite/layers/fusions.hpp>
#include <cuactor/models/rewrite/layers/linear_layer.hpp>

namespace cuactor::detail::ir {
namespace {

/// Whether weights can take these factors. With an infinite one, their sum would be NaN.
bool are_foldable_factors(const Editor& editor, ValueId factors) {
  const std::optional<HostArray>& known = editor.value(factors).known;
  return !known ||
         std::ranges::all_of(known->to_reals(), [](double one) { return std::isfinite(one); });
}

void fold_batch_norm_node(Editor& editor, const Node& node) {
  std::optional<LinearLayer> layer = LinearLayer::private_producer(editor, node.inputs[0]);
  const auto is_constant = [&](ValueId id) {
    return id != no_value && editor.value(id).is_constant;
  };
  if (!layer || !layer->has_constant_weights() || layer->channel_axis() != 1 ||
      std::ranges::count_if(node.inputs, is_constant) != 4) {
    return;
  }
  const auto parameter = [&](std::size_t index) { return layer->widened(node.inputs[index]); };
  const ValueId inverse_deviation =
      editor.add("cuactor.InverseDeviation", {parameter(4)},
                 {{"epsilon", node.attributes.real("epsilon", 1e-5F)}});
  const ValueId factors = editor.add("Mul", {parameter(1), inverse_deviation});
  if (are_foldable_factors(editor, factors)) {
    layer->shift(editor.add("Neg", {parameter(3)}));
    layer->scale(factors);
    layer->shift(parameter(2));
    editor.replace(node.outputs[0], layer->add());
  }
}

void fold_scale_and_shift(Editor& editor, const Node& mul) {
  const ValueId output = mul.inputs[editor.value(mul.inputs[0]).is_constant ? 1 : 0];
  std::optional<LinearLayer> layer = LinearLayer::private_producer(editor, output);
  if (!layer || !layer->has_constant_weights()) {
    return;
  }
  const ValueId factors = layer->per_channel(other_input(mul, output));
  if (factors == no_value || !are_foldable_factors(editor, factors)) {
    return;
  }
  layer->scale(factors);
  ValueId result = mul.outputs[0];
  if (const Node* add = editor.only_user(result, "Add")) {
    if (const ValueId amounts = layer->per_channel(other_input(*add, result));
        amounts != no_value) {
      layer->shift(amounts);
      result = add->outputs[0];
    }
  }
  editor.replace(result, layer->add());
}

}  // namespace

void fold_batch_norm(Editor& editor, const Node& node) {
  if (is_builtin(node, "BatchNormalization") && !node.attributes.flag("training_mode")) {
    fold_batch_norm_node(editor, node);
  } else if (is_builtin(node, "Mul")) {
    fold_scale_and_shift(editor, node);
  }
}

}  // namespace cuactor::detail::ir
