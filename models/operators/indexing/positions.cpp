// Operators that compute indices on the device, from an input and the positions along an axis.

#include <string>

#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/ops/elementwise/binary.hpp>
#include <cuactor/messages/ops/elementwise/where.hpp>
#include <cuactor/messages/ops/indexing/gather.hpp>
#include <cuactor/messages/ops/indexing/range.hpp>
#include <cuactor/messages/ops/indexing/scatter.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/indexing/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// A list as a tensor of that rank, whose other axes have size one.
AnyTensor list_along(const AnyTensor& list, std::size_t axis, std::size_t rank) {
  Dims shape = Dims::filled(rank, 1);
  shape[axis] = list.size();
  return list.reshape(shape);
}

/// 0, 1, 2 and so on along one axis of `shape`, ready to broadcast to it.
AnyTensor positions_along(OperatorCall& call, const Dims& shape, std::size_t axis) {
  const AnyTensor list = call.once(fmt::format("positions {}", shape[axis]), {},
                                   [&] { return call.compute(Range<Any>{.limit = shape[axis]}); });
  return list_along(list, axis, shape.size());
}

/// An input with one number for each entry of input 0's batch, ready to broadcast to that input.
AnyTensor one_per_entry(OperatorCall& call, std::size_t index, std::size_t batch_axis) {
  const Dims& shape = call.shape(0);
  if (call.shape(index) != Dims{shape[batch_axis]} || call.dtype(index) != DType::i64) {
    reject("input {} is {} {}, but must be i64 [{}]", index, to_string(call.dtype(index)),
           call.shape(index), shape[batch_axis]);
  }
  return list_along(call.input(index), batch_axis, shape.size());
}

Tensor<Boolean> is_below_zero(OperatorCall& call, const AnyTensor& x) {
  return call.compute(Compare<Any>{.op = CompareOp::less, .a = x, .b = 0});
}

/// A request counts a negative index from the end. Where a negative `given` is a mistake instead,
/// this puts an index from before the start of the axis, which the request then reports.
AnyTensor bad_where_negative(OperatorCall& call, const AnyTensor& given, const AnyTensor& indices,
                             std::int64_t size) {
  return call.compute(
      Where<Any>{.condition = is_below_zero(call, given), .a = -size - 1, .b = indices});
}

void lower_one_hot(OperatorCall& call) {
  if (call.shape(2) != Dims{2}) {
    reject("values has shape {}, but must be [2]", call.shape(2));
  }
  const std::vector<std::int64_t> depths = call.host_input(1).to_integers();
  if (depths.size() != 1 || depths[0] < 0) {
    reject("depth must be one number, of at least 0");
  }
  std::vector<std::int64_t> sizes(call.shape(0).begin(), call.shape(0).end());
  const std::size_t axis = axis_in(call.attributes().integer("axis", -1), sizes.size() + 1);
  sizes.insert(sizes.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  Dims shape = to_dims(sizes);

  AnyTensor indices = as_dtype(call, call.input(0), DType::i64).reshape(shape);
  if (call.opset() >= 11) {  // Before that, a negative index selects nothing.
    const AnyTensor from_end =
        call.compute(Binary<Any>{.op = BinaryOp::add, .a = indices, .b = depths[0]});
    indices = call.compute(
        Where<Any>{.condition = is_below_zero(call, indices), .a = from_end, .b = indices});
  }
  shape[axis] = depths[0];
  const Tensor<Boolean> is_hot = call.compute(
      Compare<Any>{.op = CompareOp::equal, .a = indices, .b = positions_along(call, shape, axis)});
  const AnyTensor values = call.input(2);
  call.set_output(0, call.compute(Where<Any>{
                         .condition = is_hot, .a = values.select(0, 1), .b = values.select(0, 0)}));
}

void check_reverse_sequence(const Node& node) {
  const std::int64_t batch = node.attributes.integer("batch_axis", 1);
  const std::int64_t time = node.attributes.integer("time_axis", 0);
  if ((batch != 0 && batch != 1) || time != 1 - batch) {
    reject("batch_axis is {} and time_axis {}, but one must be 0 and the other 1", batch, time);
  }
}

void lower_reverse_sequence(OperatorCall& call) {
  const Dims& shape = shape_with_rank(call, 0, 2, max_rank);
  const std::size_t axis = axis_in(call.attributes().integer("time_axis", 0), 2);
  const AnyTensor lengths = one_per_entry(call, 1, 1 - axis);
  const AnyTensor time = positions_along(call, shape, axis);
  const AnyTensor last = call.compute(Binary<Any>{.op = BinaryOp::subtract, .a = lengths, .b = 1});
  const AnyTensor sources = call.compute(Where<Any>{
      .condition = call.compute(Compare<Any>{.op = CompareOp::less, .a = time, .b = lengths}),
      .a = call.compute(Binary<Any>{.op = BinaryOp::subtract, .a = last, .b = time}),
      .b = time});
  call.set_output(
      0, call.compute(GatherElements<Any>{
             .x = call.input(0),
             .indices = bad_where_negative(call, lengths, sources, shape[axis]).expand(shape),
             .status = call.index_status(),
             .axis = static_cast<std::int64_t>(axis)}));
}

void check_tensor_scatter(const Node& node) {
  if (const std::string mode = node.attributes.text("mode", "linear");
      mode != "linear" && mode != "circular") {
    decline("mode is {}", printable_name(mode));
  }
}

/// Where TensorScatter writes each position of its update.
AnyTensor places_in_cache(OperatorCall& call, std::size_t axis) {
  const std::int64_t size = call.shape(0)[axis];
  const AnyTensor starts = one_per_entry(call, 2, 0);
  const AnyTensor places = call.compute(Binary<Any>{
      .op = BinaryOp::add, .a = starts, .b = positions_along(call, call.shape(1), axis)});
  if (call.attributes().text("mode", "linear") == "circular") {
    return call.compute(Binary<Any>{.op = BinaryOp::mod, .a = places, .b = size});
  }
  return bad_where_negative(call, starts, places, size);
}

void lower_tensor_scatter(OperatorCall& call) {
  const Dims& cache = shape_with_rank(call, 0, 2, max_rank);
  const Dims& update = shape_with_rank(call, 1, cache.size(), cache.size());
  const std::size_t axis = axis_in(call.attributes().integer("axis", -2), cache.size());
  if (axis == 0) {
    reject("axis must not be that of the batch");
  }
  Dims widened = update;
  widened[axis] = cache[axis];
  if (widened != cache || update[axis] > cache[axis]) {
    reject("the update has shape {} and the cache {}, but it may only be shorter along axis {}",
           update, cache, axis);
  }

  const AnyTensor y = copy_of(call, call.input(0));
  const auto along = static_cast<std::int64_t>(axis);
  if (call.has_input(2)) {
    call.send(ScatterElements<Any>{.updates = call.input(1),
                                   .indices = places_in_cache(call, axis).expand(update),
                                   .destination = y,
                                   .status = call.index_status(),
                                   .axis = along,
                                   .unique_indices = true});
  } else {
    call.send(Copy<Any>{call.input(1), y.slice(along, 0, update[axis])});
  }
  call.set_output(0, y);
}

}  // namespace

std::vector<Operator> position_operators() {
  return {
      {.type = "OneHot",
       .since = 9,
       .lower = lower_one_hot,
       .inputs = 3,
       .attributes = "axis",
       .host_inputs = {1}},
      {.type = "ReverseSequence",
       .since = 10,
       .lower = lower_reverse_sequence,
       .inputs = 2,
       .attributes = "batch_axis time_axis",
       .check = check_reverse_sequence},
      {.type = "TensorScatter",
       .since = 24,
       .lower = lower_tensor_scatter,
       .inputs = 3,
       .attributes = "axis mode",
       .check = check_tensor_scatter},
  };
}

}  // namespace cuactor::detail::ir
