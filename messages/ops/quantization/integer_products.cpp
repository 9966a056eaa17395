#include <cstddef>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/quantization/integer_kernels.hpp>
#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/ops/quantization/integer_products.hpp>
#include <cuactor/messages/ops/quantization/zero_points.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

/// `depth_from_end` is 1 if the sums run along the matrix's last axis, and otherwise 2.
Result<void> check_matrix_zero_point(const char* name, const TensorView& zero_point,
                                     const char* matrix_name, const TensorView& matrix,
                                     std::size_t depth_from_end) {
  CUACTOR_TRY(check_zero_point_dtype(name, zero_point, matrix_name, matrix));
  if (!zero_point.present || zero_point.count() == 1) {
    return {};
  }
  const Dims vector{matrix.shape[matrix.rank() - (3 - depth_from_end)]};
  Dims full = matrix.shape;
  full[matrix.rank() - depth_from_end] = 1;
  const Result<Dims> spread = broadcast_shapes(name, zero_point.shape, matrix_name, full);
  if (zero_point.rank() == 1 ? zero_point.shape != vector : !spread || *spread != full) {
    return invalid(
        "{} has shape {}, but for {} of shape {} it must have one element, have shape {} or "
        "broadcast to {}",
        name, zero_point.shape, matrix_name, matrix.shape, vector, full);
  }
  return {};
}

Result<void> check_integer_matmul(const Arguments& arguments) {
  const auto& tensors = arguments.tensors;
  const Result<Dims> y = shape_of_product(tensors[0].shape, tensors[1].shape);
  CUACTOR_TRY(y);
  CUACTOR_TRY(check_shape_is("y", tensors[2].shape, *y));
  CUACTOR_TRY(check_matrix_zero_point("a_zero_point", tensors[3], "a", tensors[0], 1));
  return check_matrix_zero_point("b_zero_point", tensors[4], "b", tensors[1], 2);
}

Result<void> check_integer_conv(const Arguments& arguments) {
  const TensorView& w = arguments.tensors[1];
  const Result<Dims> y = shape_of_convolution(arguments.tensors[0].shape, w.shape,
                                              arguments.parameters<ConvParameters>());
  CUACTOR_TRY(y);
  CUACTOR_TRY(check_shape_is("y", arguments.tensors[2].shape, *y));
  const TensorView& x_zero_point = arguments.tensors[3];
  const TensorView& w_zero_point = arguments.tensors[4];
  CUACTOR_TRY(check_zero_point_dtype("x_zero_point", x_zero_point, "x", arguments.tensors[0]));
  CUACTOR_TRY(check_zero_point_dtype("w_zero_point", w_zero_point, "w", w));
  if (x_zero_point.present && x_zero_point.count() != 1) {
    return invalid("x_zero_point has shape {}, but must have one element", x_zero_point.shape);
  }
  if (w_zero_point.present && w_zero_point.count() != 1 && w_zero_point.shape != Dims{w.shape[0]}) {
    return invalid(
        "w_zero_point has shape {}, but must have one element, or shape [{}] with one "
        "per output channel",
        w_zero_point.shape, w.shape[0]);
  }
  return {};
}

}  // namespace

const RequestKind integer_matmul_kind{
    .name = "IntegerMatmul", .check = check_integer_matmul, .kernel = &integer_matmul_kernel};
const RequestKind integer_conv_kind{
    .name = "IntegerConv", .check = check_integer_conv, .kernel = &integer_conv_kernel};

ConvParameters integer_conv_parameters(const Dims& w, const Padding& padding, const Dims& stride,
                                       const Dims& dilation, std::int64_t groups) {
  return conv_parameters(w, padding, stride, dilation, groups, {}, {});
}

Result<Dims> integer_matmul_shape(const TensorRef& a, const TensorRef& b) {
  return output_shape_of(integer_matmul_kind, {{"a", a}, {"b", b}},
                         [&] { return shape_of_product(a.layout.shape, b.layout.shape); });
}

Result<Dims> integer_conv_shape(const TensorRef& x, const TensorRef& w,
                                const ConvParameters& parameters) {
  return output_shape_of(integer_conv_kind, {{"x", x}, {"w", w}}, [&] {
    return shape_of_convolution(x.layout.shape, w.layout.shape, parameters);
  });
}

}  // namespace cuactor::detail
