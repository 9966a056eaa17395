#include <cuactor/messages/ops/indexing/range.hpp>
#include <cuactor/messages/ops/reduction/arg_extreme.hpp>
#include <cuactor/messages/ops/softmax.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/reductions/rows.hpp>

namespace cuactor::detail::ir::math {
namespace {

using AlongAxis = AnyTensor (*)(OperatorCall& call, const AnyTensor& x, std::size_t axis);

template <bool log>
AnyTensor softmax_along(OperatorCall& call, const AnyTensor& x, std::size_t axis) {
  return call.compute(
      SoftmaxForward<Any>{.x = x, .axis = static_cast<std::int64_t>(axis), .log = log});
}

AnyTensor hardmax_along(OperatorCall& call, const AnyTensor& x, std::size_t axis) {
  const AnyTensor best =
      call.compute(ArgMax<Any>{.x = x, .axis = static_cast<std::int64_t>(axis), .keep_axis = true});
  Dims along = Dims::filled(x.rank(), 1);
  along[axis] = x.shape()[axis];
  const AnyTensor positions = call.compute(Range<Any>{.limit = along[axis]}).reshape(along);
  return as_dtype(call, compare(call, CompareOp::equal, positions, best), x.dtype());
}

void lower_along_axis(OperatorCall& call, AlongAxis function) {
  dtype_among(call, 0, dtypes::floating);
  const AnyTensor x = call.input(0);
  // Before opset 13, `axis` and all the axes after it count as one.
  const bool flattens = call.opset() < 13;
  const std::size_t axis = axis_in(call.attributes().integer("axis", flattens ? 1 : -1), x.rank());
  if (x.size() == 0) {
    call.set_output(0, x);
  } else if (flattens && axis + 1 < x.rank()) {
    const Dims flat{count_of(x.shape(), 0, axis), count_of(x.shape(), axis)};
    call.set_output(0, reshaped(call, function(call, reshaped(call, x, flat), 1), x.shape()));
  } else {
    call.set_output(0, function(call, x, axis));
  }
}

Operator along_axis_row(std::string_view type, AlongAxis function) {
  const auto lower = [function](OperatorCall& call) { lower_along_axis(call, function); };
  return {.type = type, .since = 1, .lower = lower, .attributes = "axis"};
}

}  // namespace

std::vector<Operator> softmax_rows() {
  return {
      along_axis_row("Softmax", softmax_along<false>),
      along_axis_row("LogSoftmax", softmax_along<true>),
      along_axis_row("Hardmax", hardmax_along),
  };
}

}  // namespace cuactor::detail::ir::math
