#include <cmath>
#include <limits>
#include <string>

#include <cuactor/messages/ops/activation.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/elementwise/rows.hpp>

namespace cuactor::detail::ir::math {
namespace {

struct ChosenActivation {
  Activation kind = Activation::identity;
  ActivationOptions options{};
};

/// What a node of this type computes. The defaults are ONNX's, which it gives as f32.
ChosenActivation activation_of_node(std::string_view type, const Attributes& given) {
  if (type == "Gelu" || type == "GeGLU") {
    const std::string form = given.text("approximate", "none");
    if (form != "none" && form != "tanh") {
      reject("approximate is {}, but must be none or tanh", printable_name(form));
    }
    return {form == "none" ? Activation::gelu : Activation::approximate_gelu};
  }
  if (type == "Swish" || type == "SwiGLU") {
    return {Activation::swish, {.swish_scale = given.real("alpha", 1)}};
  }
  if (type == "Elu" || type == "Celu") {
    return {type == "Elu" ? Activation::elu : Activation::celu,
            {.elu_alpha = given.real("alpha", 1)}};
  }
  if (type == "Selu") {
    return {Activation::selu,
            {.selu_alpha = given.real("alpha", 1.6732632F),
             .selu_scale = given.real("gamma", 1.050701F)}};
  }
  if (type == "HardSigmoid") {
    return {Activation::hard_sigmoid,
            {.hard_sigmoid_slope = given.real("alpha", 0.2F),
             .hard_sigmoid_offset = given.real("beta", 0.5)}};
  }
  if (type == "LeakyRelu") {
    return {Activation::leaky_relu, {.negative_slope = given.real("alpha", 0.01F)}};
  }
  if (type == "ThresholdedRelu") {
    return {Activation::thresholded_relu, {.threshold = given.real("alpha", 1)}};
  }
  // What is left is `Clip` before opset 11.
  constexpr double most = std::numeric_limits<float>::max();
  return {Activation::clip, {.min = given.real("min", -most), .max = given.real("max", most)}};
}

void activate_input(OperatorCall& call, const ChosenActivation& activation) {
  dtype_among(call, 0, dtypes::floating);
  call.set_output(0,
                  call.compute(ActivationForward<Any>{.x = call.input(0),
                                                      .activation = activation.kind,
                                                      .activation_options = activation.options}));
}

Operator plain_row(std::string_view type, std::int64_t since, Activation kind) {
  const auto lower = [kind](OperatorCall& call) { activate_input(call, {kind}); };
  return {.type = type, .since = since, .lower = lower};
}

Operator configured_row(std::string_view type, std::int64_t since, std::string_view attributes) {
  const auto lower = [](OperatorCall& call) {
    activate_input(call, activation_of_node(call.type(), call.attributes()));
  };
  return {.type = type,
          .since = since,
          .lower = lower,
          .attributes = attributes,
          .check = [](const Node& node) { activation_of_node(node.type, node.attributes); }};
}

void lower_gated(OperatorCall& call) {
  if (call.shape(0) != call.shape(1)) {
    reject("the gate has shape {}, but the value has {}", call.shape(0), call.shape(1));
  }
  const ChosenActivation activation = activation_of_node(call.type(), call.attributes());
  call.set_output(0, call.compute(Gated<Any>{.gate = call.input(0),
                                             .x = call.input(1),
                                             .activation = activation.kind,
                                             .activation_options = activation.options}));
}

Operator gated_row(std::string_view type, std::int64_t since, std::string_view attributes) {
  Operator row = configured_row(type, since, attributes);
  row.lower = lower_gated;
  row.inputs = 2;
  return row;
}

void lower_relu(OperatorCall& call) {
  if (dtypes::integer.contains(call.dtype(0))) {
    return call.set_output(0, binary(call, BinaryOp::max, call.input(0), 0));
  }
  activate_input(call, {Activation::relu});
}

/// A bound of `Clip`, or NaN if only the device has it.
double known_bound(const OperatorCall& call, std::size_t index, double if_absent) {
  if (!call.has_input(index)) {
    return if_absent;
  }
  if (count_of(call.shape(index)) != 1) {
    reject("input {} has shape {}, but must be one number", index, call.shape(index));
  }
  return known_number(call, index).value_or(std::numeric_limits<double>::quiet_NaN()).real();
}

void lower_clip(OperatorCall& call) {
  const DType dtype = common_dtype(call);
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double min = known_bound(call, 1, -infinity);
  const double max = known_bound(call, 2, infinity);
  if (dtypes::floating.contains(dtype) && !std::isnan(min) && !std::isnan(max)) {
    return activate_input(call, {Activation::clip, {.min = min, .max = max}});
  }
  AnyTensor y = call.input(0);
  for (const std::size_t index : {1U, 2U}) {
    if (call.has_input(index)) {
      TensorOrNumber<Any> bound = operand(call, index, max_rank);
      if (!bound.number) {
        bound = reshaped(call, bound.tensor, {});
      }
      y = binary(call, index == 1 ? BinaryOp::max : BinaryOp::min, y, bound);
    }
  }
  call.set_output(0, y);
}

void lower_shrink(OperatorCall& call) {
  const DType dtype = dtype_among(call, 0, dtypes::number);
  const double bias = call.attributes().real("bias", 0);
  const double limit = call.attributes().real("lambd", 0.5);
  const AnyTensor x = widened(call, call.input(0));
  const Tensor<Boolean> is_above = compare(call, CompareOp::greater, x, limit);
  const AnyTensor upper = where(call, is_above, binary(call, BinaryOp::subtract, x, bias), 0);
  const Tensor<Boolean> is_below = compare(call, CompareOp::less, x, -limit);
  const AnyTensor y = where(call, is_below, binary(call, BinaryOp::add, x, bias), upper);
  call.set_output(0, as_dtype(call, y, dtype));
}

}  // namespace

std::vector<Operator> activation_rows() {
  return {
      plain_row("HardSwish", 14, Activation::hard_swish),
      plain_row("Mish", 18, Activation::mish),
      plain_row("Sigmoid", 6, Activation::sigmoid),
      plain_row("Softplus", 1, Activation::softplus),
      plain_row("Softsign", 1, Activation::softsign),
      configured_row("Celu", 12, "alpha"),
      configured_row("Elu", 6, "alpha"),
      configured_row("Gelu", 20, "approximate"),
      configured_row("HardSigmoid", 6, "alpha beta"),
      configured_row("LeakyRelu", 6, "alpha"),
      configured_row("Selu", 6, "alpha gamma"),
      configured_row("Swish", 24, "alpha"),
      configured_row("ThresholdedRelu", 10, "alpha"),
      gated_row("GeGLU", 29, "approximate"),
      gated_row("SwiGLU", 28, "alpha"),
      configured_row("Clip", 6, "min max"),
      {.type = "Clip", .since = 11, .lower = lower_clip, .inputs = 3},
      {.type = "Relu", .since = 6, .lower = lower_relu},
      {.type = "Shrink", .since = 9, .lower = lower_shrink, .attributes = "bias lambd"},
  };
}

}  // namespace cuactor::detail::ir::math
