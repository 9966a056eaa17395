#include <algorithm>
#include <array>
#include <iterator>

#include <cuactor/messages/ops/reduction/arg_extreme.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>
#include <cuactor/messages/ops/reduction/top_k.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/families.hpp>
#include <cuactor/models/operators/reductions/rows.hpp>

namespace cuactor::detail::ir {
namespace math {
namespace {

struct ReduceOperator {
  std::string_view type;
  ReduceOp op;
  /// The opset in which `axes` moved from an attribute to an input.
  std::int64_t axes_input_since = 18;
};

constexpr std::array<ReduceOperator, 10> reduce_operators{{
    {"ReduceL1", ReduceOp::l1},
    {"ReduceL2", ReduceOp::l2},
    {"ReduceLogSum", ReduceOp::log_sum},
    {"ReduceLogSumExp", ReduceOp::log_sum_exp},
    {"ReduceMax", ReduceOp::max},
    {"ReduceMean", ReduceOp::mean},
    {"ReduceMin", ReduceOp::min},
    {"ReduceProd", ReduceOp::product},
    {"ReduceSum", ReduceOp::sum, 13},
    {"ReduceSumSquare", ReduceOp::sum_of_squares},
}};

/// Over no axes, each element is a set of its own, and the steps around the sum still apply.
AnyTensor reduced_over_no_axes(OperatorCall& call, ReduceOp op, const AnyTensor& x) {
  switch (op) {
    case ReduceOp::l1:
    case ReduceOp::l2:
      return unary(call, UnaryOp::abs, x);
    case ReduceOp::sum_of_squares:
      return binary(call, BinaryOp::multiply, x, x);
    case ReduceOp::log_sum:
      return unary(call, UnaryOp::log, x);
    default:
      return x;
  }
}

void lower_reduce(OperatorCall& call, ReduceOp op) {
  const Dims axes = to_dims(attribute_or_input(call, "axes", 1));
  AnyTensor x = call.input(0);
  // Older opsets take logarithms of integers.
  if ((op == ReduceOp::log_sum || op == ReduceOp::log_sum_exp) &&
      dtypes::integer.contains(x.dtype())) {
    x = widened(call, x);
  }
  const bool keep_axes = call.attributes().flag("keepdims", true);
  const AnyTensor y =
      axes.empty() && call.attributes().flag("noop_with_empty_axes")
          ? reduced_over_no_axes(call, op, x)
          : call.compute(Reduce<Any>{.op = op, .x = x, .axes = axes, .keep_axes = keep_axes});
  call.set_output(0, as_dtype(call, y, call.dtype(0)));
}

template <ReduceOp op>
void lower_arg_extreme(OperatorCall& call) {
  const Attributes& given = call.attributes();
  call.set_output(0,
                  call.compute(ArgExtreme<Any, op>{.x = call.input(0),
                                                   .axis = given.integer("axis", 0),
                                                   .keep_axis = given.flag("keepdims", true),
                                                   .last_index = given.flag("select_last_index")}));
}

/// With `sorted` off any order will do, so the outputs are sorted all the same.
void lower_top_k(OperatorCall& call) {
  const Attributes& given = call.attributes();
  if (call.opset() >= 10) {
    dtype_among(call, 1, dtypes::index);
  }
  const std::int64_t k = call.opset() < 10 ? given.integer("k") : scalar_input(call, 1).integer();
  const auto [values, indices] = call.compute(TopK<Any>{.x = call.input(0),
                                                        .k = k,
                                                        .axis = given.integer("axis", -1),
                                                        .largest = given.flag("largest", true)});
  call.set_output(0, values);
  call.set_output(1, indices);
}

std::vector<Operator> reduce_rows() {
  std::vector<Operator> rows;
  for (const auto& [type, op, axes_input_since] : reduce_operators) {
    const auto lower = [chosen = op](OperatorCall& call) { lower_reduce(call, chosen); };
    rows.push_back({.type = type, .since = 1, .lower = lower, .attributes = "axes keepdims"});
    rows.push_back({.type = type,
                    .since = axes_input_since,
                    .lower = lower,
                    .inputs = 2,
                    .attributes = "keepdims noop_with_empty_axes",
                    .host_inputs = {1}});
  }
  return rows;
}

std::vector<Operator> selection_rows() {
  const auto arg_max = lower_arg_extreme<ReduceOp::max>;
  const auto arg_min = lower_arg_extreme<ReduceOp::min>;
  const std::string_view since_12 = "axis keepdims select_last_index";
  return {
      {.type = "ArgMax", .since = 1, .lower = arg_max, .attributes = "axis keepdims"},
      {.type = "ArgMax", .since = 12, .lower = arg_max, .attributes = since_12},
      {.type = "ArgMin", .since = 1, .lower = arg_min, .attributes = "axis keepdims"},
      {.type = "ArgMin", .since = 12, .lower = arg_min, .attributes = since_12},
      {.type = "TopK", .since = 1, .lower = lower_top_k, .attributes = "axis k"},
      {.type = "TopK",
       .since = 10,
       .lower = lower_top_k,
       .inputs = 2,
       .attributes = "axis",
       .host_inputs = {1}},
      {.type = "TopK",
       .since = 11,
       .lower = lower_top_k,
       .inputs = 2,
       .attributes = "axis largest sorted",
       .host_inputs = {1}},
  };
}

}  // namespace
}  // namespace math

std::vector<Operator> reductions_operators() {
  std::vector<Operator> rows = math::reduce_rows();
  for (const auto part : {math::scan_rows, math::selection_rows, math::softmax_rows}) {
    std::ranges::move(part(), std::back_inserter(rows));
  }
  return rows;
}

}  // namespace cuactor::detail::ir
