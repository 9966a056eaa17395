// activation(Conv(x)) and activation(product(x)) each become one request.

#include <array>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include <cuactor/models/operators/fused/activation.hpp>
#include <cuactor/models/rewrite/layers/fusions.hpp>

namespace cuactor::detail::ir {
namespace {

struct NodeActivation {
  Activation kind = Activation::identity;
  ActivationOptions options{};
};

/// Nothing if a bound is only on the device. The request refuses one that is NaN.
std::optional<NodeActivation> clip_activation(const Editor& editor, const Node& node) {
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
  return NodeActivation{Activation::clip, {.min = *min, .max = *max}};
}

/// What the node computes, if it is an activation. The defaults are ONNX's, which it gives as f32.
std::optional<NodeActivation> activation_in(const Editor& editor, const Node& node) {
  if (!node.domain.empty() || !is_builtin(node, node.type)) {
    return std::nullopt;
  }
  if (node.type == "Clip") {
    return clip_activation(editor, node);
  }
  const Attributes& given = node.attributes;
  const bool is_approximate = node.type == "Gelu" && given.text("approximate", "none") == "tanh";
  const auto alpha = [&](double if_absent) { return given.real("alpha", if_absent); };
  const auto all = std::to_array<std::pair<std::string_view, NodeActivation>>({
      {"Celu", {Activation::celu, {.elu_alpha = alpha(1)}}},
      {"Elu", {Activation::elu, {.elu_alpha = alpha(1)}}},
      {"Gelu", {is_approximate ? Activation::approximate_gelu : Activation::gelu}},
      {"HardSigmoid",
       {Activation::hard_sigmoid,
        {.hard_sigmoid_slope = alpha(0.2F), .hard_sigmoid_offset = given.real("beta", 0.5)}}},
      {"HardSwish", {Activation::hard_swish}},
      {"LeakyRelu", {Activation::leaky_relu, {.negative_slope = alpha(0.01F)}}},
      {"Mish", {Activation::mish}},
      {"Relu", {Activation::relu}},
      {"Selu",
       {Activation::selu,
        {.selu_alpha = alpha(1.6732632F), .selu_scale = given.real("gamma", 1.050701F)}}},
      {"Sigmoid", {Activation::sigmoid}},
      {"Softplus", {Activation::softplus}},
      {"Softsign", {Activation::softsign}},
      {"Swish", {Activation::swish, {.swish_scale = alpha(1)}}},
      {"Tanh", {Activation::tanh}},
      {"ThresholdedRelu", {Activation::thresholded_relu, {.threshold = alpha(1)}}},
  });
  for (const auto& [type, activation] : all) {
    if (type == node.type) {
      return activation;
    }
  }
  return std::nullopt;
}

/// The node before `node`, if it has no other user and no activation yet.
const Node* layer_before(const Editor& editor, const Node& node) {
  const ValueId input = input_of(node, 0);
  const Node* layer = editor.has_one_user(input) ? editor.producer(input) : nullptr;
  return layer != nullptr && !layer->attributes.has("activation") ? layer : nullptr;
}

/// If `node` is an activation, replaces it by a node of that type which is otherwise `layer`.
void activate_layer(Editor& editor, const Node& node, const Node& layer, std::string_view type) {
  if (const std::optional<NodeActivation> activation = activation_in(editor, node)) {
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
