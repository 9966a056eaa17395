#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <vector>

#include <cuactor/messages/ops/batch_norm.hpp>
#include <cuactor/messages/ops/group_norm.hpp>
#include <cuactor/messages/ops/lrn.hpp>
#include <cuactor/messages/ops/shape/flip.hpp>
#include <cuactor/models/operators/families.hpp>
#include <cuactor/models/operators/norms/norms.hpp>

namespace cuactor::detail::ir {
namespace layers {

double norm_epsilon(const OperatorCall& call) {
  return call.attributes().real("epsilon", 1e-5F);
}

DType norm_dtype(const OperatorCall& call, DType dtype) {
  require_floating(call, {0, 1, 2});
  const DType stash = precision_in(call.attributes(), "stash_type", DType::f32);
  return stash == DType::f64 ? stash : dtype;
}

namespace {

void check_stash_type(const Node& node) {
  precision_in(node.attributes, "stash_type", DType::f32);
}

/// Before opset 21, the scale and the bias have an element for each group, not for each channel.
AnyTensor group_parameter_by_channel(OperatorCall& call, std::size_t index, DType dtype) {
  if (call.opset() >= 21 || !call.has_input(index)) {
    return parameter(call, index, dtype);
  }
  const std::int64_t groups = call.attributes().integer("num_groups");
  const std::int64_t channels = call.shape(0)[1];
  require_shape(call, index, {groups});
  const std::string name = fmt::format("input {} as {} {}", index, channels, to_string(dtype));
  return call.once(name, {index}, [&] {
    const AnyTensor by_group = as_dtype(call, call.input(index), dtype).reshape({groups, 1});
    return reshaped(call, by_group.expand({groups, channels / groups}), {channels});
  });
}

void lower_group_norm(OperatorCall& call) {
  const std::int64_t groups = call.attributes().integer("num_groups");
  if (const std::int64_t channels = shape_with_rank(call, 0, 2, max_rank)[1];
      groups < 1 || channels % groups != 0) {
    reject("num_groups is {}, but must divide the {} channels", groups, channels);
  }
  const DType dtype = norm_dtype(call, call.dtype(0));
  const AnyTensor y =
      call.compute(GroupNormForward<Any>{.x = as_dtype(call, call.input(0), dtype),
                                         .scale = group_parameter_by_channel(call, 1, dtype),
                                         .bias = group_parameter_by_channel(call, 2, dtype),
                                         .groups = groups,
                                         .epsilon = norm_epsilon(call)});
  call.set_output(0, as_dtype(call, y, call.dtype(0)));
}

/// As a group norm, since `InstanceNormForward` refuses a channel of one element.
void lower_instance_norm(OperatorCall& call) {
  const std::int64_t channels = shape_with_rank(call, 0, 2, max_rank)[1];
  require_floating(call, {0, 1, 2});
  call.set_output(0,
                  call.compute(GroupNormForward<Any>{.x = call.input(0),
                                                     .scale = parameter(call, 1, call.dtype(0)),
                                                     .bias = parameter(call, 2, call.dtype(0)),
                                                     .groups = std::max<std::int64_t>(channels, 1),
                                                     .epsilon = norm_epsilon(call)}));
}

void check_batch_norm(const Node& node) {
  // Before opset 14, only the further outputs tell that it trains, and they are not all defined.
  for (std::size_t index = 1; index < node.outputs.size(); ++index) {
    if (node.outputs[index] != no_value && !node.attributes.flag("training_mode")) {
      decline("it is in training mode, before opset 14 or without training_mode");
    }
  }
}

/// The mean and the biased variance of each channel.
std::array<AnyTensor, 2> batch_statistics(OperatorCall& call, const AnyTensor& x) {
  Dims axes{0};
  for (std::int64_t axis = 2; axis < std::ssize(x.shape()); ++axis) {
    axes.push_back(axis);
  }
  const AnyTensor wide = widened(call, x);
  const AnyTensor mean = reduced(call, ReduceOp::mean, wide, axes);
  const AnyTensor centred = binary(call, BinaryOp::subtract, wide, mean);
  const AnyTensor squares = binary(call, BinaryOp::multiply, centred, centred);
  const Dims channels{x.shape()[1]};
  return {mean.reshape(channels), reduced(call, ReduceOp::mean, squares, axes).reshape(channels)};
}

/// Models for inference use the training mode too, to standardize their filters.
void lower_batch_norm(OperatorCall& call) {
  const Dims& shape = shape_with_rank(call, 0, 1, max_rank);
  require_floating(call, {0, 1, 2, 3, 4});
  const DType dtype = call.dtype(0);
  const AnyTensor x = shape.size() == 1 ? call.input(0).reshape({shape[0], 1}) : call.input(0);
  const auto stored = [&](std::size_t index) {
    return parameter(call, 3 + index, working_dtype(dtype));
  };
  const bool trains = call.attributes().flag("training_mode");
  const std::array statistics =
      trains ? batch_statistics(call, x) : std::array{stored(0), stored(1)};
  const AnyTensor y = call.compute(BatchNormInference<Any>{.x = x,
                                                           .running_mean = statistics[0],
                                                           .running_variance = statistics[1],
                                                           .scale = parameter(call, 1, dtype),
                                                           .bias = parameter(call, 2, dtype),
                                                           .epsilon = norm_epsilon(call)});
  call.set_output(0, shape.size() == 1 ? y.select(1, 0) : y);

  const double momentum = call.attributes().real("momentum", 0.9F);
  for (std::size_t index = 0; index < statistics.size(); ++index) {
    if (call.wants_output(1 + index)) {
      require_shape(call, 3 + index, statistics[index].shape());
      const AnyTensor kept = binary(call, BinaryOp::multiply, stored(index), momentum);
      const AnyTensor added = binary(call, BinaryOp::multiply, statistics[index], 1 - momentum);
      const AnyTensor running = binary(call, BinaryOp::add, kept, added);
      call.set_output(1 + index, as_dtype(call, running, call.dtype(3 + index)));
    }
  }
}

/// A window of even size reaches one channel further up in ONNX, and one further down in the
/// request. Reversing the channels turns one into the other.
void lower_lrn(OperatorCall& call) {
  const Attributes& attributes = call.attributes();
  const Dims& shape = shape_with_rank(call, 0, 2, max_rank);
  const std::int64_t size = attributes.integer("size");
  const auto mirrored = [&](const AnyTensor& x) {
    return size % 2 == 0 ? call.compute(Flip<Any>{.x = x, .axes = {1}}) : x;
  };
  const AnyTensor x = mirrored(call.input(0));
  const AnyTensor y =
      call.compute(LrnForward<Any>{.x = shape.size() == 2 ? x.reshape({shape[0], shape[1], 1}) : x,
                                   .size = size,
                                   .coefficient = attributes.real("alpha", 1e-4F),
                                   .exponent = attributes.real("beta", 0.75),
                                   .k = attributes.real("bias", 1)});
  call.set_output(0, mirrored(y.reshape(shape)));
}

void check_lp_norm(const Node& node) {
  if (const std::int64_t p = node.attributes.integer("p", 2); p != 1 && p != 2) {
    decline("p is {}, but only 1 and 2 are defined", p);
  }
}

/// Squares could overflow or vanish, so x is first divided by its largest magnitude. No divisor is
/// below the smallest normal number, so that zeros stay zeros.
void lower_lp_norm(OperatorCall& call) {
  require_floating(call, {0});
  const Dims axes{static_cast<std::int64_t>(
      axis_in(call.attributes().integer("axis", -1), call.shape(0).size()))};
  const AnyTensor x = widened(call, call.input(0));
  const double least = x.dtype() == DType::f64 ? std::numeric_limits<double>::min()
                                               : std::numeric_limits<float>::min();
  const auto divided = [&](const AnyTensor& a, const AnyTensor& b) {
    return binary(call, BinaryOp::divide, a, binary(call, BinaryOp::max, b, least));
  };
  const AnyTensor scaled =
      divided(x, reduced(call, ReduceOp::max, unary(call, UnaryOp::abs, x), axes));
  const ReduceOp norm = call.attributes().integer("p", 2) == 1 ? ReduceOp::l1 : ReduceOp::l2;
  call.set_output(
      0, as_dtype(call, divided(scaled, reduced(call, norm, scaled, axes)), call.dtype(0)));
}

void lower_mean_variance_norm(OperatorCall& call) {
  require_floating(call, {0});
  const Attributes& attributes = call.attributes();
  const Dims axes = attributes.has("axes") ? to_dims(attributes.integers("axes")) : Dims{0, 2, 3};
  const AnyTensor x = widened(call, call.input(0));
  const AnyTensor centred =
      binary(call, BinaryOp::subtract, x, reduced(call, ReduceOp::mean, x, axes));
  const AnyTensor variance =
      reduced(call, ReduceOp::mean, binary(call, BinaryOp::multiply, centred, centred), axes);
  const AnyTensor divisor = binary(call, BinaryOp::add, unary(call, UnaryOp::sqrt, variance),
                                   attributes.real("epsilon", 1e-9F));
  call.set_output(0,
                  as_dtype(call, binary(call, BinaryOp::divide, centred, divisor), call.dtype(0)));
}

}  // namespace
}  // namespace layers

std::vector<Operator> norms_operators() {
  return {
      {.type = "BatchNormalization",
       .since = 9,
       .lower = layers::lower_batch_norm,
       .inputs = 5,
       .attributes = "epsilon momentum training_mode",
       .check = layers::check_batch_norm,
       .limits = "no training mode before opset 14"},
      {.type = "GroupNormalization",
       .since = 18,
       .lower = layers::lower_group_norm,
       .inputs = 3,
       .attributes = "epsilon num_groups stash_type",
       .check = layers::check_stash_type},
      {.type = "InstanceNormalization",
       .since = 6,
       .lower = layers::lower_instance_norm,
       .inputs = 3,
       .attributes = "epsilon"},
      {.type = "LayerNormalization",
       .since = 17,
       .lower = layers::lower_layer_norm,
       .inputs = 3,
       .attributes = "axis epsilon stash_type",
       .check = layers::check_stash_type},
      {.type = "LpNormalization",
       .lower = layers::lower_lp_norm,
       .attributes = "axis p",
       .check = layers::check_lp_norm},
      {.type = "LRN", .lower = layers::lower_lrn, .attributes = "alpha beta bias size"},
      {.type = "MeanVarianceNormalization",
       .since = 9,
       .lower = layers::lower_mean_variance_norm,
       .attributes = "axes epsilon"},
      {.type = "RMSNormalization",
       .since = 23,
       .lower = layers::lower_rms_norm,
       .inputs = 2,
       .attributes = "axis epsilon stash_type",
       .check = layers::check_stash_type},
  };
}

}  // namespace cuactor::detail::ir
