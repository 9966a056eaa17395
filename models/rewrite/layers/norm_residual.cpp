// A layer norm or RMS norm of a + b becomes one request. It gives the sum too, since a transformer
// that normalizes before each block adds the block's result to it.

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/operators/table.hpp>
#include <cuactor/models/rewrite/layers/fusions.hpp>

namespace cuactor::detail::ir {
namespace {

/// Whether the fused request can do all that the node does. It checks shapes and dtypes itself.
/// A scale that is not constant could be computed from the sum, which the request gives only later.
bool is_plain_norm(const Editor& editor, const Node& node) {
  const auto is_fixed = [&](ValueId id) { return id == no_value || editor.value(id).is_constant; };
  const auto is_unused = [&](ValueId id) { return editor.use_count(id) == 0; };
  return node.outputs[0] != no_value &&
         std::ranges::all_of(std::span(node.outputs).subspan(1), is_unused) &&
         is_fixed(input_of(node, 1)) && is_fixed(input_of(node, 2)) &&
         node.attributes.integer("stash_type", 1) != onnx_number_of(DType::f64);
}

}  // namespace

void fuse_norm_residual(Editor& editor, SegmentBuilder& builder, const Node& node) {
  const bool is_layer_norm = is_builtin(node, "LayerNormalization");
  if (!is_layer_norm && !is_builtin(node, "RMSNormalization")) {
    return;
  }
  const ValueId sum = node.inputs[0];
  const Node* add = editor.producer(sum, "Add");
  if (add == nullptr || editor.shape(add->inputs[0]) != editor.shape(add->inputs[1]) ||
      !is_plain_norm(editor, node)) {
    return;
  }
  const bool gives_sum = !editor.has_one_user(sum);
  const std::size_t rank = editor.shape(sum).size();
  const std::size_t axes = rank - axis_in(node.attributes.integer("axis", -1), rank);
  const char* type = is_layer_norm ? "ResidualLayerNorm" : "ResidualRmsNorm";
  const std::vector<ValueId> outputs = builder.add_node(
      {.type = type,
       .domain = std::string(own_domain),
       .opset = 1,
       .inputs = {add->inputs[0], input_of(node, 1), input_of(node, 2), add->inputs[1]},
       .outputs = {0, gives_sum ? 0 : no_value},
       .attributes = {{"axes", static_cast<std::int64_t>(axes)},
                      {"epsilon", node.attributes.real("epsilon", 1e-5F)}},
       .op = find_operator(own_domain, type, 1)},
      0);
  const std::size_t step = editor.value(outputs[0]).producer;
  if (step == no_step) {
    return;
  }
  editor.replace(node.outputs[0], outputs[0]);
  if (gives_sum) {
    editor.replace(sum, outputs[1]);
    std::vector<std::string>& names = builder.segment().steps[step].node.names;
    names.insert(names.begin(), add->names.begin(), add->names.end());
  }
}

}  // namespace cuactor::detail::ir
