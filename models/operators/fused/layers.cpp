#include <cuactor/messages/ops/layer_norm.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/models/operators/fused/activation.hpp>
#include <cuactor/models/operators/fused/rows.hpp>
#include <cuactor/models/operators/norms/norms.hpp>
#include <cuactor/models/operators/products/products.hpp>
#include <cuactor/models/operators/vision/convolution.hpp>

namespace cuactor::detail::ir {
namespace {

/// A standard Conv, with a residual as input 3 and an activation.
void lower_fused_conv(OperatorCall& call) {
  ConvForward<Any> request = conv_request(call);
  request.residual = call.optional_input(3);
  request.activation = fused_activation(call.attributes());
  request.activation_options = fused_activation_options(call.attributes());
  call.set_output(0, call.compute(request, {.format = conv_format(call)}));
}

/// A product of matrices, with Gemm's `transA` and `transB`, a bias of one axis and an activation.
void lower_fused_matmul(OperatorCall& call) {
  layers::require_floating(call, {0, 1, 2});
  const auto matrix = [&](std::size_t index, std::string_view is_transposed) {
    shape_with_rank(call, index, 2, max_rank);
    return call.attributes().flag(is_transposed) ? layers::transposed(call.input(index))
                                                 : call.input(index);
  };
  const Matmul<Any> request{.a = matrix(0, "transA"),
                            .b = matrix(1, "transB"),
                            .bias = call.optional_input(2),
                            .activation = fused_activation(call.attributes()),
                            .activation_options = fused_activation_options(call.attributes())};
  call.set_output(0, call.compute(request, {.format = Format::row_major}));
}

/// Input 0 times a matrix, plus a bias and input 3. `Matmul` takes no residual, so this is a 1 by 1
/// convolution of images with one pixel each.
void lower_residual_matmul(OperatorCall& call) {
  const auto as_pixels = [&](const AnyTensor& x) {
    const std::size_t last = x.rank() - 1;
    return reshaped(call, x, {count_of(x.shape(), 0, last), x.shape()[last], 1, 1});
  };
  const AnyTensor filter = call.once("filter", {1}, [&] {
    return as_pixels(as_format(call, layers::transposed(call.input(1)), Format::row_major));
  });
  const ConvForward<Any> request{.x = as_pixels(call.input(0)),
                                 .w = filter,
                                 .bias = call.input(2),
                                 .residual = as_pixels(call.input(3))};
  call.set_output(0, call.compute(request).reshape(call.shape(3)));
}

/// Normalizes the last `axes` axes of input 0 plus input 3. Output 1 is that sum.
template <class Norm>
void lower_residual_norm(OperatorCall& call) {
  Norm request{.x = call.input(0),
               .scale = call.optional_input(1),
               .bias = call.optional_input(2),
               .axes = call.attributes().integer("axes"),
               .epsilon = layers::norm_epsilon(call),
               .residual = call.input(3)};
  if (call.wants_output(1)) {
    request.sum = call.sender().uninitialized(call.dtype(0), call.shape(0));
  }
  call.set_output(0, call.compute(request, {.format = Format::row_major}));
  call.set_output(1, request.sum);
}

/// 1 / sqrt(variance + epsilon). As one operator, its result has a bound that narrowing knows.
void lower_inverse_deviation(OperatorCall& call) {
  const AnyTensor sum =
      layers::binary(call, BinaryOp::add, call.input(0), layers::norm_epsilon(call));
  call.set_output(0, layers::unary(call, UnaryOp::rsqrt, sum));
}

Operator fused_layer_row(std::string_view type, void (*lower)(OperatorCall&), std::size_t inputs) {
  return {.type = type, .lower = lower, .inputs = inputs, .domain = own_domain};
}

}  // namespace

std::vector<Operator> fused_layer_rows() {
  return {
      fused_layer_row("Conv", lower_fused_conv, 4),
      fused_layer_row("MatMul", lower_fused_matmul, 3),
      fused_layer_row("ResidualMatMul", lower_residual_matmul, 4),
      fused_layer_row("ResidualLayerNorm", lower_residual_norm<LayerNormForward<Any>>, 4),
      fused_layer_row("ResidualRmsNorm", lower_residual_norm<RmsNormForward<Any>>, 4),
      fused_layer_row("InverseDeviation", lower_inverse_deviation, 1),
  };
}

}  // namespace cuactor::detail::ir
