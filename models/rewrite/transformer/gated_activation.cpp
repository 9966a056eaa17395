// activation(gate) * x, as in the feed-forward layers of Llama (SwiGLU) and T5 (GeGLU).

#include <string>

#include <cuactor/models/rewrite/transformer/fusions.hpp>

namespace cuactor::detail::ir {
namespace {

/// The name that the operator cuactor.Gated has for the node's activation, or null.
const char* gate_activation_name(const Node& node) {
  if (is_builtin(node, "Gelu")) {
    return node.attributes.text("approximate", "none") == "tanh" ? "approximate_gelu" : "gelu";
  }
  if (is_builtin(node, "Sigmoid")) {
    return "sigmoid";
  }
  return is_builtin(node, "Relu") ? "relu" : nullptr;
}

}  // namespace

void fuse_gated_activation(Editor& editor, const Node& node) {
  const char* activation = gate_activation_name(node);
  if (activation == nullptr && !is_builtin(node, "Swish")) {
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
  editor.replace(product->outputs[0],
                 activation == nullptr
                     ? editor.add("SwiGLU", {gate, x}, node.attributes)
                     : editor.add("cuactor.Gated", {gate, x}, {{"activation", activation}}));
}

}  // namespace cuactor::detail::ir
