// Functions of one tensor, activations aside.

#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/elementwise/rows.hpp>

namespace cuactor::detail::ir::math {
namespace {

Operator unary_row(std::string_view type, std::int64_t since, UnaryOp op) {
  const auto lower = [op](OperatorCall& call) {
    call.set_output(0, unary(call, op, call.input(0)));
  };
  return {.type = type, .since = since, .lower = lower, .formula = op};
}

/// Before opset 13 it takes integers too.
void lower_first_erf(OperatorCall& call) {
  const AnyTensor x = call.input(0);
  const AnyTensor real = dtypes::integer.contains(x.dtype()) ? widened(call, x) : x;
  call.set_output(0, as_dtype(call, unary(call, UnaryOp::erf, real), x.dtype()));
}

void lower_is_nan(OperatorCall& call) {
  call.set_output(0, call.compute(Predicate<Any>{PredicateOp::is_nan, call.input(0)}));
}

void lower_is_inf(OperatorCall& call) {
  const bool negative = call.attributes().flag("detect_negative", true);
  const bool positive = call.attributes().flag("detect_positive", true);
  if (!negative && !positive) {
    return call.set_output(0, filled_with(call, DType::boolean, call.shape(0), false));
  }
  const PredicateOp op = !negative   ? PredicateOp::is_positive_infinity
                         : !positive ? PredicateOp::is_negative_infinity
                                     : PredicateOp::is_infinite;
  call.set_output(0, call.compute(Predicate<Any>{op, call.input(0)}));
}

void lower_dropout(OperatorCall& call) {
  if (call.has_input(2) && scalar_input(call, 2).real() != 0) {
    if (const double ratio = call.has_input(1) ? scalar_input(call, 1).real() : 0.5; ratio != 0) {
      decline("it is in training mode, with a ratio of {}", ratio);
    }
  }
  call.set_output(0, call.input(0));
  if (call.wants_output(1)) {
    const DType mask = call.opset() < 10 ? call.dtype(0) : DType::boolean;
    call.set_output(1, filled_with(call, mask, call.shape(0), 1));
  }
}

}  // namespace

std::vector<Operator> unary_rows() {
  return {
      unary_row("Abs", 6, UnaryOp::abs),
      unary_row("Acos", 7, UnaryOp::acos),
      unary_row("Acosh", 9, UnaryOp::acosh),
      unary_row("Asin", 7, UnaryOp::asin),
      unary_row("Asinh", 9, UnaryOp::asinh),
      unary_row("Atan", 7, UnaryOp::atan),
      unary_row("Atanh", 9, UnaryOp::atanh),
      unary_row("BitwiseNot", 18, UnaryOp::bitwise_not),
      unary_row("Ceil", 6, UnaryOp::ceil),
      unary_row("Cos", 7, UnaryOp::cos),
      unary_row("Cosh", 9, UnaryOp::cosh),
      {.type = "Erf", .since = 9, .lower = lower_first_erf, .formula = UnaryOp::erf},
      unary_row("Erf", 13, UnaryOp::erf),
      unary_row("Exp", 6, UnaryOp::exp),
      unary_row("Expm1", 29, UnaryOp::expm1),
      unary_row("Floor", 6, UnaryOp::floor),
      unary_row("Log", 6, UnaryOp::log),
      unary_row("Log1p", 29, UnaryOp::log1p),
      unary_row("Neg", 6, UnaryOp::negate),
      unary_row("Not", 1, UnaryOp::logical_not),
      unary_row("Reciprocal", 6, UnaryOp::reciprocal),
      unary_row("Round", 11, UnaryOp::round),
      unary_row("Sign", 9, UnaryOp::sign),
      unary_row("Sin", 7, UnaryOp::sin),
      unary_row("Sinh", 9, UnaryOp::sinh),
      unary_row("Sqrt", 6, UnaryOp::sqrt),
      unary_row("Tan", 7, UnaryOp::tan),
      unary_row("Tanh", 6, UnaryOp::tanh),
      {.type = "IsNaN", .since = 9, .lower = lower_is_nan},
      {.type = "IsInf",
       .since = 10,
       .lower = lower_is_inf,
       .attributes = "detect_negative detect_positive"},
      {.type = "Dropout", .since = 7, .lower = lower_dropout, .attributes = "ratio"},
      {.type = "Dropout",
       .since = 12,
       .lower = lower_dropout,
       .inputs = 3,
       .attributes = "seed",
       .host_inputs = {1, 2},
       .limits = "No training mode with a ratio above 0."},
  };
}

}  // namespace cuactor::detail::ir::math
