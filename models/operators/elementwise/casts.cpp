#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/elementwise/rows.hpp>

namespace cuactor::detail::ir::math {
namespace {

bool is_unsigned(DType dtype) {
  return dtype == DType::u8 || dtype == DType::u32;
}

/// A tensor of `dtype` with the bits of x, whose elements are as wide.
AnyTensor with_same_bits(OperatorCall& call, const AnyTensor& x, DType dtype) {
  AnyTensor y = call.sender().uninitialized(dtype, x.shape());
  // A buffer knows only how many elements it has, so a view of it may give them another dtype.
  AnyTensor destination = y;
  Tensors::ref(destination).dtype = x.dtype();
  call.send(Copy<Any>{x, destination});
  return y;
}

DType target_dtype(const Attributes& attributes) {
  return dtype_from_onnx(attributes.integer("to")).value();
}

void check_target_dtype(const Node& node) {
  target_dtype(node.attributes);
}

void lower_cast(OperatorCall& call) {
  call.set_output(0, wrapped_to(call, call.input(0), target_dtype(call.attributes())));
}

void lower_cast_like(OperatorCall& call) {
  call.set_output(0, wrapped_to(call, call.input(0), call.dtype(1)));
}

void lower_bit_cast(OperatorCall& call) {
  const AnyTensor x = call.input(0);
  const DType to = target_dtype(call.attributes());
  if (size_of(to) != size_of(x.dtype())) {
    reject("{} and {} differ in width", to_string(x.dtype()), to_string(to));
  }
  // A `Boolean` must be 0 or 1.
  const bool keeps_values = to == x.dtype() || to == DType::boolean;
  call.set_output(0, keeps_values ? as_dtype(call, x, to) : with_same_bits(call, x, to));
}

Operator cast_row(std::int64_t since, std::string_view attributes) {
  return {.type = "Cast",
          .since = since,
          .lower = lower_cast,
          .attributes = attributes,
          .check = check_target_dtype};
}

Operator cast_like_row(std::int64_t since, std::string_view attributes) {
  return {.type = "CastLike",
          .since = since,
          .lower = lower_cast_like,
          .inputs = 2,
          .attributes = attributes};
}

}  // namespace

AnyTensor wrapped_to(OperatorCall& call, const AnyTensor& x, DType dtype) {
  const DType from = x.dtype();
  const bool holds_all =
      size_of(dtype) > size_of(from) && (is_unsigned(from) || !is_unsigned(dtype));
  if (!dtypes::integer.contains(from) || !dtypes::integer.contains(dtype) || from == dtype ||
      holds_all) {
    return as_dtype(call, x, dtype);
  }
  if (size_of(dtype) == size_of(from)) {
    return with_same_bits(call, x, dtype);
  }
  // Bring each value into the dtype's range first, so that nothing is left to saturate.
  const auto bits = static_cast<int>(8 * size_of(dtype));
  AnyTensor y = as_dtype(call, x, DType::i64);
  if (is_unsigned(dtype)) {
    y = binary(call, BinaryOp::bitwise_and, y, (std::int64_t{1} << bits) - 1);
  } else {
    y = binary(call, BinaryOp::shift_left, y, 64 - bits);
    y = binary(call, BinaryOp::shift_right, y, 64 - bits);
  }
  return as_dtype(call, y, dtype);
}

std::vector<Operator> cast_rows() {
  // `saturate` and `round_mode` apply only to 8-bit floating types, which cuactor lacks.
  return {
      cast_row(9, "to"),
      cast_row(19, "to saturate"),
      cast_row(24, "to saturate round_mode"),
      cast_like_row(15, ""),
      cast_like_row(19, "saturate"),
      cast_like_row(24, "saturate round_mode"),
      {.type = "BitCast",
       .since = 26,
       .lower = lower_bit_cast,
       .attributes = "to",
       .check = check_target_dtype,
       .limits = "In a cast to bool, every byte but 0 becomes 1."},
  };
}

}  // namespace cuactor::detail::ir::math
