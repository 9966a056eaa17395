#include "families.hpp"
#include "workload.hpp"

namespace cuactor::bench::wide {
namespace {

void activation(Workload& work) {
  const AnyTensor x = work.input("x");
  if (work.is_forward()) {
    work.time_y(ActivationForward<Any>{.x = x, .activation = work.activation()});
    return;
  }
  work.time(ActivationBackward<Any>{.x = x,
                                    .dy = work.input("dy", x.shape()),
                                    .dx = work.output_like(x),
                                    .activation = work.activation()});
}

/// The inputs are the two halves of x's last axis.
void gated(Workload& work) {
  const AnyTensor both = work.input("x");
  const std::int64_t width = both.shape()[both.rank() - 1] / 2;
  work.time_y(Gated<Any>{.gate = both.slice(-1, 0, width),
                         .x = both.slice(-1, width, 2 * width),
                         .activation = work.activation()});
}

/// Times a fusion whose result is like x.
void time_fusion(Workload& work, Fusion<Any>& fusion, FusionValue result, const AnyTensor& x) {
  fusion.output(result, work.output_like(x));
  work.time(fusion);
}

void gated_residual(Workload& work) {
  const AnyTensor x = work.input("x");
  Fusion<Any> f;
  const FusionValue gate = f.input(work.input("gate"));
  const FusionValue branch = f.multiply(gate, f.input(work.input("branch", x.shape())));
  time_fusion(work, f, f.add(f.input(x), branch), x);
}

/// x + sin²(alpha x) / alpha, an activation of audio models.
void snake(Workload& work) {
  const AnyTensor x = work.input("x");
  Fusion<Any> f;
  const FusionValue input = f.input(x);
  const FusionValue alpha = f.input(work.input("alpha", work.row.dims("alpha"), {1, 3}));
  const FusionValue wave = f.unary(UnaryOp::sin, f.multiply(alpha, input));
  time_fusion(work, f, f.add(input, f.binary(BinaryOp::divide, f.multiply(wave, wave), alpha)), x);
}

void unary(Workload& work) {
  const auto op = choose<UnaryOp>(work.row.text("op"), {{"exp", UnaryOp::exp},
                                                        {"log", UnaryOp::log},
                                                        {"rsqrt", UnaryOp::rsqrt},
                                                        {"erf", UnaryOp::erf},
                                                        {"sin", UnaryOp::sin}});
  work.time_y(Unary<Any>{.op = op, .x = work.input("x", work.row.dims("x"), {0.25, 4})});
}

/// The setting `number`, or else a tensor of positive values, so that it can divide.
TensorOrNumber<Any> second_operand(const Workload& work) {
  if (work.row.has("number")) {
    return work.row.number("number");
  }
  return work.input("b", work.row.dims("b"), {1, 3});
}

void binary(Workload& work) {
  const auto op = choose<BinaryOp>(work.row.text("op"), {{"add", BinaryOp::add},
                                                         {"sub", BinaryOp::subtract},
                                                         {"mul", BinaryOp::multiply},
                                                         {"div", BinaryOp::divide},
                                                         {"pow", BinaryOp::power},
                                                         {"maximum", BinaryOp::max},
                                                         {"remainder", BinaryOp::mod}});
  work.time_y(Binary<Any>{.op = op, .a = work.input("a"), .b = second_operand(work)});
}

void less(Workload& work) {
  work.time_y(Compare<Any>{.op = CompareOp::less, .a = work.input("a"), .b = second_operand(work)});
}

void where(Workload& work) {
  const AnyTensor condition = work.input("mask", work.row.dims("mask"), {0, 2, DType::boolean});
  work.time_y(Where<Any>{
      .condition = condition.as<Boolean>(), .a = work.input("a"), .b = second_operand(work)});
}

void cast(Workload& work) {
  Cast<Any, Any> request{.source = work.input("x", work.row.dims("x"), {0, 100})};
  request.destination = work.gpu.compute(request, {.dtype = dtype_named(work.row.text("to"))});
  work.outputs = {request.destination};
  work.time(request);
}

void fill(Workload& work) {
  work.outputs = {work.gpu.uninitialized(work.dtype, work.row.dims("x"))};
  work.time(Fill<Any>{.destination = work.outputs.front(), .value = 1});
}

/// The mean is far enough from 0 for the check of random outputs.
void random_normal(Workload& work) {
  work.outputs = {work.gpu.uninitialized(work.dtype, work.row.dims("x"))};
  work.time(
      RandomFill<Any>{.y = work.outputs.front(), .distribution = Distribution::normal, .mean = 3});
}

void dropout(Workload& work) {
  const AnyTensor x = work.input("x");
  const auto mask = work.input("mask", x.shape(), {0, 2, DType::u8}).as<std::uint8_t>();
  if (work.is_forward()) {
    work.time_y(
        DropoutForward<Any>{.x = x, .mask = mask, .probability = work.row.number("dropout")});
    return;
  }
  work.time(DropoutBackward<Any>{.dy = x, .dx = work.output_like(x), .mask = mask});
}

/// One for the tensor, or with the setting `per_row`, one for each index of the first axis.
AnyTensor quantization_scales(const Workload& work) {
  const std::int64_t count = work.row.has("per_row") ? work.row.dims("x")[0] : 1;
  return work.input("scale", {count}, {1.0 / 64, 1.0 / 32});
}

void quantize(Workload& work) {
  work.time_y(Quantize<Any, std::int8_t>{
      .x = work.input("x"), .scale = quantization_scales(work), .axis = 0});
}

void dequantize(Workload& work) {
  work.time_y(Dequantize<Any, Any>{.x = work.input("x", work.row.dims("x"), {-128, 128, DType::i8}),
                                   .scale = quantization_scales(work),
                                   .axis = 0});
}

void dynamic_quantize(Workload& work) {
  const AnyTensor x = work.input("x", work.row.dims("x"), {-1, 3});
  const auto [y, scale, zero_point] = work.gpu.compute(DynamicQuantize<Any>{.x = x});
  work.outputs = {y, scale, zero_point};
  work.time(DynamicQuantize<Any>{.x = x, .y = y, .scale = scale, .zero_point = zero_point});
}

}  // namespace

Families elementwise_families() {
  return {{"activation", activation},
          {"gated", gated},
          {"gated_residual", gated_residual},
          {"snake", snake},
          {"unary", unary},
          {"binary", binary},
          {"less", less},
          {"where", where},
          {"cast", cast},
          {"fill", fill},
          {"random_normal", random_normal},
          {"dropout", dropout},
          {"quantize", quantize},
          {"dequantize", dequantize},
          {"dynamic_quantize", dynamic_quantize}};
}

}  // namespace cuactor::bench::wide
