#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include <cuactor/messages/ops/activation.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/operators/elementwise/activations.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/elementwise/rows.hpp>

namespace cuactor::detail::ir::math {

std::optional<ChosenActivation> activation_of_node(std::string_view type, const Attributes& given) {
  const std::string form = given.text("approximate", "none");
  if (form != "none" && form != "tanh") {
    reject("approximate is {}, but must be none or tanh", printable_name(form));
  }
  constexpr double most = std::numeric_limits<float>::max();
  const auto alpha = [&](double if_absent) { return given.real("alpha", if_absent); };
  const auto all = std::to_array<std::pair<std::string_view, ChosenActivation>>({
      {"Celu", {Activation::celu, {.elu_alpha = alpha(1)}}},
      {"Clip",
       {Activation::clip, {.min = given.real("min", -most), .max = given.real("max", most)}}},
      {"Elu", {Activation::elu, {.elu_alpha = alpha(1)}}},
      {"Gelu", {form == "none" ? Activation::gelu : Activation::approximate_gelu}},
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
  for (const auto& [name, activation] : all) {
    if (name == type) {
      return activation;
    }
  }
  return std::nullopt;
}

namespace {

/// The same for a row of this file, where a gated operator stands for the activation of its gate.
ChosenActivation activation_of_row(std::string_view type, const Attributes& given) {
  return activation_of_node(type == "GeGLU"    ? "Gelu"
                            : type == "SwiGLU" ? "Swish"
                                               : type,
                            given)
      .value();
}

void activate_input(OperatorCall& call, const ChosenActivation& activation) {
  dtype_among(call, 0, dtypes::floating);
  const ActivationForward<Any> request{
      .x = call.input(0), .activation = activation.kind, .activation_options = activation.options};
  call.set_output(0, call.compute(request, layout_of_inputs(request.x)));
}

Operator activation_row(std::string_view type, std::int64_t since,
                        std::string_view attributes = {}) {
  const auto lower = [](OperatorCall& call) {
    activate_input(call, activation_of_row(call.type(), call.attributes()));
  };
  return {.type = type,
          .since = since,
          .lower = lower,
          .attributes = attributes,
          .check = [](const Node& node) { activation_of_row(node.type, node.attributes); }};
}

void lower_gated(OperatorCall& call) {
  if (call.shape(0) != call.shape(1)) {
    reject("the gate has shape {}, but the value has {}", call.shape(0), call.shape(1));
  }
  const ChosenActivation activation = activation_of_row(call.type(), call.attributes());
  call.set_output(0, call.compute(Gated<Any>{.gate = call.input(0),
                                             .x = call.input(1),
                                             .activation = activation.kind,
                                             .activation_options = activation.options}));
}

Operator gated_row(std::string_view type, std::int64_t since, std::string_view attributes) {
  Operator row = activation_row(type, since, attributes);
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
      activation_row("HardSwish", 14),
      activation_row("Mish", 18),
      activation_row("Sigmoid", 6),
      activation_row("Softplus", 1),
      activation_row("Softsign", 1),
      activation_row("Celu", 12, "alpha"),
      activation_row("Elu", 6, "alpha"),
      activation_row("Gelu", 20, "approximate"),
      activation_row("HardSigmoid", 6, "alpha beta"),
      activation_row("LeakyRelu", 6, "alpha"),
      activation_row("Selu", 6, "alpha gamma"),
      activation_row("Swish", 24, "alpha"),
      activation_row("ThresholdedRelu", 10, "alpha"),
      gated_row("GeGLU", 29, "approximate"),
      gated_row("SwiGLU", 28, "alpha"),
      activation_row("Clip", 6, "min max"),
      {.type = "Clip", .since = 11, .lower = lower_clip, .inputs = 3},
      {.type = "Relu", .since = 6, .lower = lower_relu},
      {.type = "Shrink", .since = 9, .lower = lower_shrink, .attributes = "bias lambd"},
  };
}

}  // namespace cuactor::detail::ir::math
