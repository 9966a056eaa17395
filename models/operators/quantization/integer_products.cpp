#include <cstddef>
#include <cstdint>
#include <utility>

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/quantization/integer_products.hpp>
#include <cuactor/messages/ops/quantization/quantize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/quantization/integer_products.hpp>
#include <cuactor/models/operators/vision/convolution.hpp>

namespace cuactor::detail::ir {
namespace {

/// Which of a node's inputs are the second factor and the zero points. The first factor is input 0.
struct FactorInputs {
  std::size_t second;
  std::size_t first_zero_point;
  std::size_t second_zero_point;
};

constexpr FactorInputs integer_inputs{1, 2, 3};

/// QLinearMatMul and QLinearConv take each factor with its scale and zero point, and then y's two.
namespace qlinear {
constexpr FactorInputs factors{3, 2, 5};
constexpr std::size_t first_scale = 1;
constexpr std::size_t second_scale = 4;
constexpr std::size_t y_scale = 6;
constexpr std::size_t y_zero_point = 7;
constexpr std::size_t bias = 8;
}  // namespace qlinear

/// The right factor as a matrix. Weights are kept column by column, which the kernels read fastest.
AnyTensor right_integer_factor(OperatorCall& call, std::size_t index) {
  const Dims& shape = shape_with_rank(call, index, 1, max_rank);
  if (shape.size() == 1) {
    return call.input(index).reshape({shape[0], 1});
  }
  if (shape.size() > 2 || !call.is_constant(index)) {
    return call.input(index);
  }
  return call.once("columns", {index}, [&] {
    return as_format(call, call.input(index).permute({1, 0}), Format::row_major).permute({1, 0});
  });
}

/// [..., M, N], where a vector counts as one row on the left, and as one column on the right.
AnyTensor integer_matrix_product(OperatorCall& call, const FactorInputs& inputs) {
  const Dims& a = shape_with_rank(call, 0, 1, max_rank);
  return call.compute(
      IntegerMatmul<Any>{.a = a.size() == 1 ? call.input(0).reshape({1, a[0]}) : call.input(0),
                         .b = right_integer_factor(call, inputs.second),
                         .a_zero_point = call.optional_input(inputs.first_zero_point),
                         .b_zero_point = call.optional_input(inputs.second_zero_point)});
}

/// Drops the axes that vectors were given.
AnyTensor without_vector_axes(const OperatorCall& call, const FactorInputs& inputs, AnyTensor y) {
  y = call.shape(0).size() == 1 ? y.select(-2, 0) : y;
  return call.shape(inputs.second).size() == 1 ? y.select(-1, 0) : y;
}

AnyTensor integer_convolution(OperatorCall& call, const FactorInputs& inputs) {
  const Window window = conv_window(call, inputs.second);
  return call.compute(
      IntegerConv<Any>{.x = conv_input(call),
                       .w = conv_filter(call, inputs.second),
                       .x_zero_point = call.optional_input(inputs.first_zero_point),
                       .w_zero_point = call.optional_input(inputs.second_zero_point),
                       .padding = padding_of(window),
                       .stride = window.stride,
                       .dilation = window.dilation,
                       .groups = call.attributes().integer("group", 1)},
      {.format = conv_format(call)});
}

/// What turns a sum into steps of y: the factors' scales over y's, in f32 as in onnxruntime.
AnyTensor requantization_factor(OperatorCall& call) {
  using namespace qlinear;
  if (count_of(call.shape(y_scale)) != 1 || count_of(call.shape(y_zero_point)) != 1) {
    decline("y must have one scale and one zero point");
  }
  return call.once("factor", {first_scale, second_scale, y_scale}, [&] {
    const auto scale = [&](std::size_t index) {
      return as_dtype(call, call.input(index), DType::f32);
    };
    AnyTensor first = scale(first_scale);
    if (first.rank() == 1) {
      first = first.reshape({first.size(), 1});  // It is one for each row.
    }
    const AnyTensor product =
        call.compute(Binary<Any>{BinaryOp::multiply, first, scale(second_scale)});
    return call.compute(Binary<Any>{BinaryOp::divide, product, scale(y_scale).reshape({})});
  });
}

AnyTensor requantized(OperatorCall& call, const AnyTensor& sums, const AnyTensor& factor) {
  const AnyTensor steps = as_dtype(call, sums, DType::f32);
  call.send(Binary<Any>{BinaryOp::multiply, steps, factor, steps});
  return call.compute(
      Quantize<Any, Any>{.x = steps,
                         .scale = filled_with(call, DType::f32, {}, 1),
                         .zero_point = call.input(qlinear::y_zero_point).reshape({})});
}

void lower_matmul_integer(OperatorCall& call) {
  const AnyTensor sums = integer_matrix_product(call, integer_inputs);
  call.set_output(0, without_vector_axes(call, integer_inputs, sums));
}

void lower_qlinear_matmul(OperatorCall& call) {
  const AnyTensor sums = integer_matrix_product(call, qlinear::factors);
  const AnyTensor y = requantized(call, sums, requantization_factor(call));
  call.set_output(0, without_vector_axes(call, qlinear::factors, y));
}

void lower_conv_integer(OperatorCall& call) {
  call.set_output(0, integer_convolution(call, integer_inputs));
}

void lower_qlinear_conv(OperatorCall& call) {
  const AnyTensor sums = integer_convolution(call, qlinear::factors);
  const auto along_channels = [&](const AnyTensor& values) {
    Dims shape = Dims::filled(sums.rank() - 1, 1);
    shape[0] = values.size();
    return reshaped(call, values, shape);
  };
  if (count_of(call.shape(qlinear::first_scale)) != 1) {
    reject("x_scale has shape {}, but must be one number", call.shape(qlinear::first_scale));
  }
  if (call.has_input(qlinear::bias)) {
    call.send(Binary<Any>{BinaryOp::add, sums, along_channels(call.input(qlinear::bias)), sums});
  }
  call.set_output(0, requantized(call, sums, along_channels(requantization_factor(call))));
}

Operator integer_conv_row(std::string_view type, void (*lower)(OperatorCall&), std::size_t inputs) {
  return {.type = type,
          .since = 10,
          .lower = lower,
          .inputs = inputs,
          .attributes = conv_attributes,
          .check = check_window_attributes,
          .limits = "At most 3 spatial axes."};
}

}  // namespace

std::vector<Operator> integer_product_rows() {
  return {
      integer_conv_row("ConvInteger", lower_conv_integer, 4),
      {.type = "MatMulInteger", .since = 10, .lower = lower_matmul_integer, .inputs = 4},
      integer_conv_row("QLinearConv", lower_qlinear_conv, 9),
      {.type = "QLinearMatMul",
       .since = 10,
       .lower = lower_qlinear_matmul,
       .inputs = 8,
       .limits = "i8 and u8 only, with one scale for y."},
  };
}

}  // namespace cuactor::detail::ir
