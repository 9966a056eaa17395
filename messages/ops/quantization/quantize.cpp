#include <cstddef>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/quantization/quantization.hpp>
#include <cuactor/messages/ops/quantization/quantize.hpp>
#include <cuactor/messages/ops/quantization/zero_points.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_scale_shape(const Dims& x, const TensorView& scale,
                               const QuantizationParameters& given) {
  if (given.block_size < 0) {
    return invalid("block_size is {}, but must not be negative", given.block_size);
  }
  if (scale.count() == 1) {
    return {};
  }
  const Result<std::size_t> axis = checked_axis(given.axis, "x", x);
  CUACTOR_TRY(axis);
  const std::int64_t size = x[*axis];
  Dims wanted{size};
  if (given.block_size > 0) {
    wanted = x;
    wanted[*axis] = (size / given.block_size) + (size % given.block_size == 0 ? 0 : 1);
  }
  if (scale.shape != wanted) {
    return invalid(
        "scale has shape {}, but must have one element or shape {}, for x of shape {}, axis {} and "
        "block_size {}",
        scale.shape, wanted, x, given.axis, given.block_size);
  }
  return {};
}

Result<void> check_quantization_shapes(const Arguments& arguments) {
  const Dims& x = arguments.tensors[0].shape;
  const TensorView& scale = arguments.tensors[1];
  const TensorView& zero_point = arguments.tensors[2];
  CUACTOR_TRY(check_shape_is("y", arguments.tensors[3].shape, x));
  CUACTOR_TRY(check_scale_shape(x, scale, arguments.parameters<QuantizationParameters>()));
  const bool both_single = scale.count() == 1 && zero_point.count() == 1;
  if (zero_point.present && !both_single && zero_point.shape != scale.shape) {
    return invalid("zero_point has shape {}, but scale has {}", zero_point.shape, scale.shape);
  }
  return {};
}

Result<void> check_quantize(const Arguments& arguments) {
  const std::int64_t number = arguments.parameters<QuantizationParameters>().precision;
  const auto precision = static_cast<DType>(number);
  if (!is_known(precision)) {
    return invalid("precision is {}, which names no DType", number);
  }
  if (!dtypes::floating.contains(precision)) {
    return invalid("precision is {}, but must be {}", to_string(precision),
                   dtypes::floating.names());
  }
  CUACTOR_TRY(
      check_zero_point_dtype("zero_point", arguments.tensors[2], "y", arguments.tensors[3]));
  return check_quantization_shapes(arguments);
}

Result<void> check_dynamic_quantize(const Arguments& arguments) {
  for (const std::size_t index : {1U, 2U}) {
    if (const TensorView& tensor = arguments.tensors[index]; tensor.count() != 1) {
      return invalid("{} has shape {}, but must have one element",
                     index == 1 ? "scale" : "zero_point", tensor.shape);
    }
  }
  return check_shape_is("y", arguments.tensors[3].shape, arguments.tensors[0].shape);
}

}  // namespace

const RequestKind quantize_kind{
    .name = "Quantize", .check = check_quantize, .kernel = &quantize_kernel, .linear = true};
const RequestKind dequantize_kind{.name = "Dequantize",
                                  .check = check_quantization_shapes,
                                  .kernel = &dequantize_kernel,
                                  .linear = true,
                                  .accepts = dtypes::byte | DType::i32};
const RequestKind dynamic_quantize_kind{.name = "DynamicQuantize",
                                        .check = check_dynamic_quantize,
                                        .kernel = &dynamic_quantize_kernel,
                                        .linear = true};

}  // namespace cuactor::detail
