// Running sums and products along one axis.

#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/ops/reduction/cumulative_sum.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/reductions/rows.hpp>

namespace cuactor::detail::ir::math {
namespace {

std::size_t scanned_axis(const OperatorCall& call) {
  dtype_among(call, 1, dtypes::index);
  return axis_in(scalar_input(call, 1).integer(), call.shape(0).size());
}

/// Scans y in place along its axis `axis`. It must be row-major and have elements.
///
/// Only sums have a request of their own, so this is the Hillis-Steele scan: each round combines
/// every element with the one `distance` before it, and then doubles the distance.
void scan_by_doubling(OperatorCall& call, ReduceOp op, const AnyTensor& y, std::size_t axis,
                      bool reverse) {
  const std::int64_t outer = count_of(y.shape(), 0, axis);
  const std::int64_t size = y.shape()[axis];
  const std::int64_t inner = count_of(y.shape(), axis + 1);
  for (std::int64_t distance = 1; distance < size; distance *= 2) {
    const AnyTensor pairs = y.buffer().view({2, outer, size - distance, inner},
                                            {distance * inner, size * inner, inner, 1}, y.offset());
    const AnyTensor combined = call.compute(Reduce<Any>{.op = op, .x = pairs, .axes = {0}});
    call.send(Copy<Any>{combined, pairs.select(0, reverse ? 0 : 1)});
  }
}

void lower_cum_sum(OperatorCall& call) {
  call.set_output(
      0, call.compute(CumulativeSum<Any>{.x = call.input(0),
                                         .axis = static_cast<std::int64_t>(scanned_axis(call)),
                                         .exclusive = call.attributes().flag("exclusive"),
                                         .reverse = call.attributes().flag("reverse")}));
}

/// A running product stays zero after a zero. But the scan multiplies the later factors among
/// themselves first, and if that overflows, zero times it is NaN. So those become zero too.
AnyTensor zeroed_after_zero(OperatorCall& call, const AnyTensor& x, std::int64_t axis,
                            bool reverse) {
  const AnyTensor is_zero = as_dtype(call, compare(call, CompareOp::equal, x, 0), DType::i32);
  const AnyTensor zeros =
      call.compute(CumulativeSum<Any>{.x = is_zero, .axis = axis, .reverse = reverse});
  const Tensor<Boolean> is_after = compare(call, CompareOp::not_equal, zeros, 0);
  return where(call, is_after, binary(call, BinaryOp::multiply, x, 0), x);
}

void lower_cum_prod(OperatorCall& call) {
  const DType dtype = dtype_among(call, 0, dtypes::number);
  const std::size_t axis = scanned_axis(call);
  AnyTensor x = call.input(0);
  if (x.size() == 0) {
    return call.set_output(0, x);
  }
  const auto along = static_cast<std::int64_t>(axis);
  const bool reverse = call.attributes().flag("reverse");
  const bool is_floating = dtypes::floating.contains(dtype);
  if (is_floating) {
    x = zeroed_after_zero(call, x, along, reverse);
  }
  // The product of a stretch can leave the range of f32 although no running product does.
  const AnyTensor y = call.sender().uninitialized(is_floating ? DType::f64 : dtype, x.shape());
  if (call.attributes().flag("exclusive")) {
    const std::int64_t rest = x.shape()[axis] - 1;
    const std::int64_t from = reverse ? 1 : 0;
    const std::int64_t to = 1 - from;
    call.send(Fill<Any>{y.select(along, reverse ? rest : 0), 1});
    call.send(Cast<Any, Any>{x.slice(along, from, from + rest), y.slice(along, to, to + rest)});
  } else {
    call.send(Cast<Any, Any>{x, y});
  }
  scan_by_doubling(call, ReduceOp::product, y, axis, reverse);
  call.set_output(0, as_dtype(call, y, dtype));
}

void lower_log_cum_sum_exp(OperatorCall& call) {
  const DType dtype = dtype_among(call, 0, dtypes::floating);
  const std::size_t axis = axis_in(call.attributes().integer("axis", 0), call.shape(0).size());
  const AnyTensor y = call.compute(Cast<Any, Any>{call.input(0)},
                                   {.dtype = working_dtype(dtype), .format = Format::row_major});
  if (y.size() > 0) {
    scan_by_doubling(call, ReduceOp::log_sum_exp, y, axis, false);
  }
  call.set_output(0, as_dtype(call, y, dtype));
}

Operator directed_scan_row(std::string_view type, std::int64_t since,
                           void (*lower)(OperatorCall&)) {
  return {.type = type,
          .since = since,
          .lower = lower,
          .inputs = 2,
          .attributes = "exclusive reverse",
          .host_inputs = {1}};
}

}  // namespace

std::vector<Operator> scan_rows() {
  return {
      directed_scan_row("CumSum", 11, lower_cum_sum),
      directed_scan_row("CumProd", 26, lower_cum_prod),
      {.type = "LogCumSumExp", .since = 29, .lower = lower_log_cum_sum_exp, .attributes = "axis"},
  };
}

}  // namespace cuactor::detail::ir::math
