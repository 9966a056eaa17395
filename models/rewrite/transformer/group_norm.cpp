// PyTorch reshapes [batch, channels, ...] to [batch, groups, rest], takes an instance norm with a
// scale of ones and a bias of zeros, reshapes back, and applies each channel's scale and bias.

#include <algorithm>

#include <cuactor/models/rewrite/transformer/fusions.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>

namespace cuactor::detail::ir {
namespace {

bool is_known_to_be_all(const Value& value, double number) {
  return value.known && std::ranges::all_of(value.known->to_reals(),
                                            [&](double element) { return element == number; });
}

}  // namespace

void fuse_group_norm(Editor& editor, const Node& node) {
  if (!is_builtin(node, "InstanceNormalization")) {
    return;
  }
  const Node* split = editor.private_producer(node.inputs[0], "Reshape");
  const Node* merge = editor.only_user(node.outputs[0], "Reshape");
  if (split == nullptr || merge == nullptr ||
      !is_known_to_be_all(editor.value(node.inputs[1]), 1) ||
      !is_known_to_be_all(editor.value(node.inputs[2]), 0)) {
    return;
  }
  const Dims& shape = editor.shape(merge->outputs[0]);
  const Dims& grouped = editor.shape(node.inputs[0]);
  if (shape.size() < 2 || grouped.size() < 2 || shape[0] != grouped[0] || grouped[1] == 0 ||
      shape[1] % grouped[1] != 0 || editor.dtype(node.inputs[0]) == DType::f64) {
    return;
  }
  const ValueId x = add_reshape(editor, split->inputs[0], shape);
  ScaleAndBias after = scale_and_bias_after(editor, merge->outputs[0], {1}, true);
  if (after.bias == no_value) {
    after.bias = add_expand(editor, add_number(editor, 0, x), {shape[1]});
  }
  editor.replace(after.y, editor.add("GroupNormalization", {x, after.scale, after.bias},
                                     {{"num_groups", grouped[1]},
                                      {"epsilon", node.attributes.real("epsilon", 1e-5)}}));
}

}  // namespace cuactor::detail::ir
