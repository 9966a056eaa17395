// activation(gate) * x, as in the feed-forward layers of Llama (SwiGLU) and T5 (GeGLU).

#include <cuactor/models/operators/fused/activation.hpp>
#include <cuactor/models/rewrite/transformer/fusions.hpp>

namespace cuactor::detail::ir {
namespace {

/// `identity` unless the node is an activation that models use as a gate.
Activation gate_activation_of(const Node& node) {
  if (is_builtin(node, "Gelu")) {
    return node.attributes.text("approximate", "none") == "tanh" ? Activation::approximate_gelu
                                                                 : Activation::gelu;
  }
  if (is_builtin(node, "Swish")) {
    return Activation::swish;
  }
  if (is_builtin(node, "Sigmoid")) {
    return Activation::sigmoid;
  }
  return is_builtin(node, "Relu") ? Activation::relu : Activation::identity;
}

}  // namespace

void fuse_gated_activation(Editor& editor, const Node& node) {
  const Activation activation = gate_activation_of(node);
  if (activation == Activation::identity) {
    return;
  }
  const Node* product = editor.only_user(node.outputs[0], "Mul");
  if (product == nullptr || editor.use_count(node.outputs[0]) != 1) {
    return;
  }
  const ValueId gate = node.inputs[0];
  const ValueId x = other_input(*product, node.outputs[0]);
  // The activation of a gate that broadcasts would be computed again for each element of x.
  if (editor.shape(gate) != editor.shape(x)) {
    return;
  }
  if (activation == Activation::swish) {
    editor.replace(product->outputs[0], editor.add("SwiGLU", {gate, x}, node.attributes));
  } else {
    Attributes attributes;
    set_fused_activation(attributes, activation, {});
    editor.replace(product->outputs[0], editor.add("cuactor.Gated", {gate, x}, attributes));
  }
}

}  // namespace cuactor::detail::ir
