#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/reduction/formula.hpp>
#include <cuactor/kernels/reduction/parameters.hpp>

namespace cuactor::detail {
namespace {

ReduceFormula formula_of_reduce_op(ReduceOp op, bool floating) {
  using Transform = ReduceSweep::Transform;
  using Combine = ReduceSweep::Combine;
  using Finish = ReduceFormula::Finish;
  switch (op) {
    case ReduceOp::sum:
      break;
    case ReduceOp::mean:
      return {.finish = Finish::mean};
    case ReduceOp::min:
      return {.first = {.combine = Combine::min}};
    case ReduceOp::max:
      return {.first = {.combine = Combine::max}};
    case ReduceOp::product:
      return {.first = {.combine = Combine::multiply}};
    case ReduceOp::l1:
      return {.first = {Transform::magnitude}};
    case ReduceOp::l2:
      return {.first = {Transform::square},
              .second = {Transform::square},
              .finish = floating ? Finish::scaled_root : Finish::integer_root};
    case ReduceOp::sum_of_squares:
      return {.first = {Transform::square}};
    case ReduceOp::log_sum_exp:
      return {.first = {.combine = Combine::max},
              .second = {Transform::exp},
              .finish = Finish::log_sum_exp};
    case ReduceOp::log_sum:
      return {.finish = Finish::log};
  }
  return {};
}

}  // namespace

ReduceFormula ReduceFormula::of(const Arguments& arguments, std::int64_t terms) {
  using Combine = ReduceSweep::Combine;
  const auto given = arguments.parameters<ReduceParameters>();
  const DType dtype = arguments.tensors[0].dtype;
  ReduceFormula formula = formula_of_reduce_op(given.op, dtypes::floating.contains(dtype));
  if (given.result != ReduceResult::value) {
    formula.second = {ReduceSweep::Transform::position,
                      given.result == ReduceResult::first_index ? Combine::min : Combine::max};
    formula.finish = Finish::index;
  }
  formula.terms = terms;
  // Conversion saturates to the dtype's limits, but would make the lowest number true.
  const auto identity = formula.first.identity<std::int64_t>();
  formula.integer_if_empty = visit_element(dtype, [&]<class T>() {
    return convert<std::int64_t>(convert<T>(Number<T> || identity > 0 ? identity : 0));
  });
  return formula;
}

ReduceFormula ReduceFormula::for_pieces() const {
  ReduceFormula formula = *this;
  if (finish == Finish::mean || finish == Finish::log || finish == Finish::integer_root) {
    formula.finish = Finish::none;
  }
  return formula;
}

ReduceFormula ReduceFormula::for_partials() const {
  ReduceFormula formula = *this;
  if (finish != Finish::scaled_root) {
    formula.first.transform = ReduceSweep::Transform::none;
  }
  return formula;
}

}  // namespace cuactor::detail
