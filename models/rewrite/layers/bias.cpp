// layer(x) + c, where the constant c differs only between channels, becomes the layer's bias.

#include <cuactor/models/rewrite/layers/fusions.hpp>
#include <cuactor/models/rewrite/layers/linear_layer.hpp>

namespace cuactor::detail::ir {

void fold_bias(Editor& editor, const Node& node) {
  if (!is_builtin(node, "Add")) {
    return;
  }
  const ValueId output = node.inputs[editor.value(node.inputs[0]).is_constant ? 1 : 0];
  if (std::optional<LinearLayer> layer = LinearLayer::private_producer(editor, output)) {
    if (const ValueId amounts = layer->per_channel(other_input(node, output));
        amounts != no_value) {
      layer->shift(amounts);
      editor.replace(node.outputs[0], layer->add());
    }
  }
}

}  // namespace cuactor::detail::ir
