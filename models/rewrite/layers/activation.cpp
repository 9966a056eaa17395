// activation(Conv(x)) and activation(product(x)) each become one request.

#include <limits>
#include <optional>
#include <string_view>

#include <cuactor/models/operators/fused/activation.hpp>
#include <cuactor/models/rewrite/layers/activation.hpp>
#include <cuactor/models/rewrite/layers/fusions.hpp>

namespace cuactor::detail::ir {
namespace {

using math::ChosenActivation;

/// Nothing if a bound is only on the device. The request refuses one that is NaN.
std::optional<ChosenActivation> clip_activation(const Editor& editor, const Node& node) {
  const double open = node.opset < 11 ? double{std::numeric_limits<float>::max()}
                                      : std::numeric_limits<double>::infinity();
  const auto bound = [&](std::size_t index, std::string_view name, double if_absent) {
    const ValueId id = input_of(node, index);
    return id == no_value ? node.attributes.real(name, if_absent) : editor.scalar(id);
  };
  const std::optional<double> min = bound(1, "min", -open);
  const std::optional<double> max = bound(2, "max", open);
  if (!min || !max) {
    return std::nullopt;
  }
  return ChosenActivation{Activation::clip, {.min = *min, .max = *max}};
}

/// The node before `node`, if it has no other user and no activation yet.
const Node* layer_before(const Editor& editor, const Node& node) {
  const ValueId input = input_of(node, 0);
  const Node* layer = editor.has_one_user(input) ? editor.producer(input) : nullptr;
  return layer != nullptr && !layer->attributes.has("activation") ? layer : nullptr;
}

/// If `node` is an activation, replaces it by a node of that type which is otherwise `layer`.
void activate_layer(Editor& editor, const Node& node, const Node& layer, std::string_view type) {
  if (const std::optional<ChosenActivation> activation = activation_in(editor, node)) {
    Attributes attributes = layer.attributes;
    set_fused_activation(attributes, activation->kind, activation->options);
    editor.replace(node.outputs[0], editor.add(type, layer.inputs, attributes));
  }
}

/// Whether a Gemm scales nothing. The fused product refuses a C that is not one row.
bool is_unscaled_gemm(const Node& node) {
  return is_builtin(node, "Gemm") && node.attributes.real("alpha", 1) == 1 &&
         (node.inputs.size() < 3 || node.attributes.real("beta", 1) == 1);
}

}  // namespace

std::optional<ChosenActivation> activation_in(const Editor& editor, const Node& node) {
  if (!node.domain.empty() || !is_builtin(node, node.type)) {
    return std::nullopt;
  }
  return node.type == "Clip" ? clip_activation(editor, node)
                             : math::activation_of_node(node.type, node.attributes);
}

void fuse_conv_activation(Editor& editor, const Node& node) {
  const Node* layer = layer_before(editor, node);
  if (layer != nullptr && (is_builtin(*layer, "Conv") || is_builtin(*layer, "cuactor.Conv"))) {
    activate_layer(editor, node, *layer, "cuactor.Conv");
  }
}

void fuse_product_activation(Editor& editor, const Node& node) {
  const Node* layer = layer_before(editor, node);
  if (layer != nullptr && (is_builtin(*layer, "MatMul") || is_builtin(*layer, "cuactor.MatMul") ||
                           is_unscaled_gemm(*layer))) {
    activate_layer(editor, node, *layer, "cuactor.MatMul");
  }
}

}  // namespace cuactor::detail::ir
