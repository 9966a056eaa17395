// Conv(x) + r, where r has the convolution's shape, becomes one request.

#include <cuactor/models/rewrite/layers/fusions.hpp>

namespace cuactor::detail::ir {

void fuse_conv_residual(Editor& editor, const Node& node) {
  if (!is_builtin(node, "Add") || node.inputs[0] == node.inputs[1] ||
      editor.shape(node.inputs[0]) != editor.shape(node.inputs[1])) {
    return;
  }
  for (const ValueId term : {node.inputs[0], node.inputs[1]}) {
    if (const Node* conv = editor.private_producer(term, "Conv")) {
      const ValueId fused = editor.add(
          "cuactor.Conv",
          {conv->inputs[0], conv->inputs[1], input_of(*conv, 2), other_input(node, term)},
          conv->attributes);
      return editor.replace(node.outputs[0], fused);
    }
  }
}

}  // namespace cuactor::detail::ir
