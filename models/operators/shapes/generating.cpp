// Operators whose elements follow from shapes and positions.

#include <algorithm>
#include <utility>

#include <cuactor/messages/ops/elementwise/binary.hpp>
#include <cuactor/messages/ops/elementwise/where.hpp>
#include <cuactor/messages/ops/indexing/range.hpp>
#include <cuactor/messages/ops/indexing/triangle.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/onnx/reader.hpp>
#include <cuactor/models/operators/shapes/parts.hpp>

namespace cuactor::detail::ir {
namespace {

void lower_shape(OperatorCall& call) {
  const Dims& shape = call.shape(0);
  const std::int64_t rank = std::ssize(shape);
  const auto clamped = [&](std::int64_t axis, std::int64_t least) {
    return std::clamp(axis < 0 ? axis + rank : axis, least, rank);
  };
  const std::int64_t start = clamped(call.attributes().integer("start", 0), 0);
  const std::int64_t end = clamped(call.attributes().integer("end", rank), start);
  std::vector<std::int64_t> sizes(shape.begin() + start, shape.begin() + end);
  call.set_output(0, uploaded(call, HostArray({end - start}, std::move(sizes))));
}

void lower_size(OperatorCall& call) {
  call.set_output(0, uploaded(call, HostArray({}, std::vector{count_of(call.shape(0))})));
}

void check_constant_of_shape(const Node& node) {
  if (node.attributes.has("value")) {
    if (const Dims& shape = node.attributes.tensor("value").shape; count_of(shape) != 1) {
      reject("value has shape {}, but must be one number", shape);
    }
  }
}

void lower_constant_of_shape(OperatorCall& call) {
  const Dims shape = to_dims(call.host_input(0).to_integers());
  if (!call.attributes().has("value")) {
    return call.set_output(0, filled_with(call, DType::f32, shape, 0));
  }
  const StoredTensor& value = call.attributes().tensor("value");
  std::vector<std::byte> bytes(value.bytes.size());
  value.bytes.read(0, bytes).value();
  call.set_output(0, uploaded(call, HostArray(value.dtype, {}, std::move(bytes))).expand(shape));
}

void check_range_node(const Node& node) {
  const DType stash = dtype_from_onnx(node.attributes.integer("stash_type", 1)).value();
  if (stash != DType::f32 && stash != DType::f64) {  // The request computes in f64.
    decline("stash_type is {}", to_string(stash));
  }
}

void lower_range(OperatorCall& call) {
  call.set_output(0, call.compute(Range<Any>{.start = scalar_input(call, 0),
                                             .step = scalar_input(call, 2),
                                             .limit = scalar_input(call, 1)},
                                  {.dtype = call.dtype(0)}));
}

void check_eye_like(const Node& node) {
  static_cast<void>(dtype_from_onnx(node.attributes.integer("dtype", 1)).value());
}

void lower_eye_like(OperatorCall& call) {
  const Attributes& attributes = call.attributes();
  const DType dtype = attributes.has("dtype") ? dtype_from_onnx(attributes.integer("dtype")).value()
                                              : call.dtype(0);
  const std::int64_t diagonal = attributes.integer("k", 0);
  const AnyTensor ones = filled_with(call, dtype, shape_with_rank(call, 0, 2, 2), 1);
  const AnyTensor eye = call.compute(Triangle<Any>{.x = ones, .diagonal = diagonal});
  call.send(Triangle<Any>{.x = eye, .y = eye, .upper = false, .diagonal = diagonal});
  call.set_output(0, eye);
}

/// Each element's column minus its row.
AnyTensor diagonal_numbers(OperatorCall& call, std::int64_t rows, std::int64_t columns) {
  const AnyTensor row = call.compute(Range<Any>{.limit = rows}).reshape({rows, 1});
  const AnyTensor column = call.compute(Range<Any>{.limit = columns});
  return call.compute(Binary<Any>{.op = BinaryOp::subtract, .a = column, .b = row});
}

void lower_trilu(OperatorCall& call) {
  const Dims& shape = shape_with_rank(call, 0, 2, max_rank);
  const bool upper = call.attributes().flag("upper", true);
  const AnyTensor x = call.input(0);
  if (call.has_input(1) && call.dtype(1) != DType::i64) {
    reject("k holds {}, but must hold i64", to_string(call.dtype(1)));
  }
  if (x.size() == 0) {
    return call.set_output(0, x);
  }
  if (!call.has_input(1) || call.known(1) != nullptr) {
    const std::int64_t diagonal = call.has_input(1) ? scalar_input(call, 1).integer() : 0;
    return call.set_output(
        0, call.compute(Triangle<Any>{.x = x, .upper = upper, .diagonal = diagonal}));
  }
  // Only the device has k, so it compares.
  const Tensor<Boolean> is_kept = call.compute(
      Compare<Any>{.op = upper ? CompareOp::greater_equal : CompareOp::less_equal,
                   .a = diagonal_numbers(call, shape[shape.size() - 2], shape[shape.size() - 1]),
                   .b = call.input(1).reshape({})});
  call.set_output(0, call.compute(Where<Any>{.condition = is_kept, .a = x, .b = 0}));
}

}  // namespace

std::vector<Operator> generating_operators() {
  return {
      {.type = "ConstantOfShape",
       .since = 9,
       .lower = lower_constant_of_shape,
       .attributes = "value",
       .host_inputs = {0},
       .check = check_constant_of_shape},
      {.type = "EyeLike",
       .since = 9,
       .lower = lower_eye_like,
       .attributes = "dtype k",
       .check = check_eye_like},
      {.type = "Range", .since = 11, .lower = lower_range, .inputs = 3, .host_inputs = {0, 1, 2}},
      {.type = "Range",
       .since = 27,
       .lower = lower_range,
       .inputs = 3,
       .attributes = "stash_type",
       .host_inputs = {0, 1, 2},
       .check = check_range_node},
      {.type = "Shape", .lower = lower_shape},
      {.type = "Shape", .since = 15, .lower = lower_shape, .attributes = "end start"},
      {.type = "Size", .lower = lower_size},
      {.type = "Trilu", .since = 14, .lower = lower_trilu, .inputs = 2, .attributes = "upper"},
  };
}

}  // namespace cuactor::detail::ir
