// Operators that go between real numbers and their quantized form.

#include <optional>
#include <utility>

#include <cuactor/messages/ops/quantization/quantize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/operators/families.hpp>
#include <cuactor/models/operators/quantization/integer_products.hpp>

namespace cuactor::detail::ir {
namespace {

/// The dtype that an attribute names. ONNX's number 0 names none.
std::optional<DType> quantization_dtype(const Attributes& attributes, std::string_view name,
                                        DTypeSet supported) {
  const std::int64_t number = attributes.integer(name, 0);
  if (number == 0) {
    return std::nullopt;
  }
  const DType dtype = dtype_from_onnx(number).value();
  if (!supported.contains(dtype)) {
    decline("{} is {}, but only {} is supported", name, to_string(dtype), supported.names());
  }
  return dtype;
}

/// The fields that `Quantize` and `Dequantize` share, but for x.
template <class Conversion>
Conversion conversion_with_scales(OperatorCall& call) {
  if (!dtypes::floating.contains(call.dtype(1))) {
    decline("the scale holds {}, but only floating types are supported", to_string(call.dtype(1)));
  }
  Conversion request{.scale = call.input(1),
                     .zero_point = call.optional_input(2),
                     .axis = call.attributes().integer("axis", 1),
                     .block_size = call.attributes().integer("block_size", 0)};
  // Exporters mix [] and [1].
  if (call.has_input(2) && request.zero_point.size() == 1 && request.scale.size() == 1) {
    request.zero_point = request.zero_point.reshape(request.scale.shape());
  }
  return request;
}

void check_quantize_linear(const Node& node) {
  static_cast<void>(quantization_dtype(node.attributes, "output_dtype", dtypes::byte));
  static_cast<void>(quantization_dtype(node.attributes, "precision", dtypes::floating));
}

void lower_quantize_linear(OperatorCall& call) {
  auto request = conversion_with_scales<Quantize<Any, Any>>(call);
  request.precision = quantization_dtype(call.attributes(), "precision", dtypes::floating);
  request.x = call.input(0);
  if (request.x.dtype() == DType::i32) {
    request.x = as_dtype(call, request.x, request.precision.value_or(call.dtype(1)));
  }
  const std::optional<DType> dtype =
      quantization_dtype(call.attributes(), "output_dtype", dtypes::byte);
  call.set_output(0, call.compute(std::move(request), {.dtype = dtype}));
}

void check_dequantize_linear(const Node& node) {
  static_cast<void>(quantization_dtype(node.attributes, "output_dtype", dtypes::floating));
}

void lower_dequantize_linear(OperatorCall& call) {
  auto request = conversion_with_scales<Dequantize<Any, Any>>(call);
  request.x = call.input(0);
  const std::optional<DType> dtype =
      quantization_dtype(call.attributes(), "output_dtype", dtypes::floating);
  call.set_output(0, call.compute(std::move(request), {.dtype = dtype}));
}

void lower_dynamic_quantize(OperatorCall& call) {
  const DynamicallyQuantized quantized = call.compute(DynamicQuantize<Any>{call.input(0)});
  call.set_output(0, quantized.y);
  call.set_output(1, quantized.scale);
  call.set_output(2, quantized.zero_point);
}

/// `saturate` concerns only 8-bit floats, which cuactor lacks.
Operator quantize_row(std::int64_t since, std::string_view attributes) {
  return {.type = "QuantizeLinear",
          .since = since,
          .lower = lower_quantize_linear,
          .inputs = 3,
          .attributes = attributes,
          .check = check_quantize_linear,
          .limits = "To i8 and u8 only, with a floating scale."};
}

Operator dequantize_row(std::int64_t since, std::string_view attributes) {
  return {.type = "DequantizeLinear",
          .since = since,
          .lower = lower_dequantize_linear,
          .inputs = 3,
          .attributes = attributes,
          .check = check_dequantize_linear,
          .limits = "From i8, u8 and i32 only."};
}

}  // namespace

std::vector<Operator> quantization_operators() {
  std::vector<Operator> rows = integer_product_rows();
  rows.insert(rows.end(),
              {
                  dequantize_row(10, ""),
                  dequantize_row(13, "axis"),
                  dequantize_row(21, "axis block_size"),
                  dequantize_row(23, "axis block_size output_dtype"),
                  {.type = "DynamicQuantizeLinear", .since = 11, .lower = lower_dynamic_quantize},
                  quantize_row(10, ""),
                  quantize_row(13, "axis"),
                  quantize_row(19, "axis saturate"),
                  quantize_row(21, "axis block_size output_dtype saturate"),
                  quantize_row(23, "axis block_size output_dtype precision saturate"),
              });
  return rows;
}

}  // namespace cuactor::detail::ir
