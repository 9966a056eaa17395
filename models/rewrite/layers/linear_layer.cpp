#include <array>
#include <string>
#include <vector>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/rewrite/layers/linear_layer.hpp>

namespace cuactor::detail::ir {
namespace {

/// Whether the node is a product of matrices, with nothing after its bias.
bool is_linear_product(const Editor& editor, const Node& node) {
  if (is_builtin(node, "Gemm")) {
    return node.inputs.size() < 3 || node.attributes.real("beta", 1) == 1;
  }
  if (is_builtin(node, "MatMul")) {
    return editor.shape(node.inputs[0]).size() > 1 && editor.shape(node.inputs[1]).size() > 1;
  }
  return is_builtin(node, "cuactor.MatMul") && !node.attributes.has("activation");
}

}  // namespace

std::optional<LinearLayer> LinearLayer::private_producer(Editor& editor, ValueId output) {
  const Node* node = editor.has_one_user(output) ? editor.producer(output) : nullptr;
  return node != nullptr ? of(editor, *node) : std::nullopt;
}

std::optional<LinearLayer> LinearLayer::of(Editor& editor, const Node& node) {
  const bool is_conv = is_builtin(node, "Conv") || is_builtin(node, "ConvTranspose");
  if ((!is_conv && !is_linear_product(editor, node)) ||
      !dtypes::floating.contains(editor.dtype(node.outputs[0]))) {
    return std::nullopt;
  }
  LinearLayer layer(editor, node, is_conv ? 1 : editor.shape(node.outputs[0]).size() - 1);
  if (const ValueId bias = input_of(node, 2); bias != no_value) {
    layer.bias_ = is_conv ? layer.widened(bias) : layer.per_channel(bias);
    if (layer.bias_ == no_value || !editor.value(layer.bias_).is_constant) {
      return std::nullopt;
    }
  }
  return layer;
}

LinearLayer::LinearLayer(Editor& editor, const Node& node, std::size_t channel_axis)
    : editor_(&editor),
      node_(&node),
      channel_axis_(channel_axis),
      dtype_(editor.dtype(node.outputs[0])),
      output_shape_(editor.shape(node.outputs[0])),
      weights_(node.inputs[1]) {}

bool LinearLayer::has_constant_weights() const {
  return node_->type != "MatMul" && editor_->value(weights_).is_constant;
}

bool LinearLayer::is_dense() const {
  const Attributes& attributes = node_->attributes;
  return (node_->type == "MatMul" || node_->type == "Gemm") &&
         editor_->value(weights_).is_constant && editor_->shape(weights_).size() == 2 &&
         editor_->shape(input()).size() > 1 && !attributes.flag("transA") &&
         attributes.real("alpha", 1) == 1;
}

ValueId LinearLayer::matrix() const {
  return node_->attributes.flag("transB") ? editor_->add("Transpose", {weights_}) : weights_;
}

bool LinearLayer::is_cheap_to_copy() const {
  return count_of(editor_->shape(weights_)) < (std::int64_t{1} << 24);
}

ValueId LinearLayer::bias_or_zeros() const {
  return cast(has_bias() ? bias_ : per_channel(editor_->constant(HostArray({}, std::vector{0.0F}))),
              dtype_);
}

ValueId LinearLayer::per_channel(ValueId constant) const {
  if (constant == no_value || !editor_->value(constant).is_constant) {
    return no_value;
  }
  const Dims& shape = editor_->shape(constant);
  if (shape.size() > output_shape_.size()) {
    return no_value;
  }
  const std::size_t missing = output_shape_.size() - shape.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && (missing + axis != channel_axis_ || shape[axis] != channels())) {
      return no_value;
    }
  }
  const ValueId flat = reshaped(widened(constant), std::array{count_of(shape)});
  return editor_->add("Expand", {flat, editor_->integers(std::array{channels()})});
}

ValueId LinearLayer::widened(ValueId constant) const {
  return cast(constant, math::working_dtype(dtype_));
}

void LinearLayer::scale(ValueId factors) {
  const Dims shape = editor_->shape(weights_);
  // The weights and the factors, in shapes that broadcast.
  Dims grouped = shape;
  Dims spread = Dims::filled(shape.size(), 1);
  if (node_->type == "ConvTranspose") {
    const std::int64_t groups = node_->attributes.integer("group", 1);
    grouped = {groups, shape[0] / groups, shape[1], count_of(shape, 2)};
    spread = {groups, 1, shape[1], 1};
  } else {
    spread[node_->type == "Conv" || node_->attributes.flag("transB") ? 0 : 1] = channels();
  }
  const ValueId scaled =
      editor_->add("Mul", {reshaped(widened(weights_), grouped), reshaped(factors, spread)});
  weights_ = reshaped(scaled, shape);
  if (bias_ != no_value) {
    bias_ = editor_->add("Mul", {bias_, factors});
  }
}

void LinearLayer::shift(ValueId amounts) {
  bias_ = bias_ == no_value ? amounts : editor_->add("Add", {bias_, amounts});
}

ValueId LinearLayer::add() const {
  Attributes attributes = node_->attributes;
  if (node_->type == "Gemm") {
    attributes.set("beta", 1.0);
  }
  return editor_->add(
      node_->type == "MatMul" ? "cuactor.MatMul" : node_->type,
      {node_->inputs[0], cast(weights_, dtype_), bias_ == no_value ? bias_ : cast(bias_, dtype_)},
      attributes);
}

ValueId LinearLayer::cast(ValueId constant, DType dtype) const {
  return editor_->dtype(constant) == dtype
             ? constant
             : editor_->add("Cast", {constant}, {{"to", onnx_number_of(dtype)}});
}

ValueId LinearLayer::reshaped(ValueId constant, std::span<const std::int64_t> shape) const {
  return editor_->shape(constant) == Dims(shape)
             ? constant
             : editor_->add("Reshape", {constant, editor_->integers(shape)}, {{"allowzero", 1}});
}

}  // namespace cuactor::detail::ir
