// Operators whose inputs broadcast against each other.

#include <cmath>
#include <string>
#include <utility>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/elementwise/rows.hpp>

namespace cuactor::detail::ir::math {
namespace {

/// The first two inputs, of which at most one is a number.
std::pair<TensorOrNumber<Any>, TensorOrNumber<Any>> operand_pair(OperatorCall& call) {
  common_dtype(call);
  const TensorOrNumber<Any> b = operand(call, 1, call.shape(0).size());
  if (b.number) {
    return {call.input(0), b};
  }
  return {operand(call, 0, call.shape(1).size()), b};
}

AnyTensor binary_of_inputs(OperatorCall& call, BinaryOp op) {
  const auto [a, b] = operand_pair(call);
  return binary(call, op, a, b);
}

Operator binary_row(std::string_view type, std::int64_t since, BinaryOp op) {
  const auto lower = [op](OperatorCall& call) { call.set_output(0, binary_of_inputs(call, op)); };
  return {.type = type, .since = since, .lower = lower, .inputs = 2, .formula = op};
}

Operator comparison_row(std::string_view type, std::int64_t since, CompareOp op) {
  const auto lower = [op](OperatorCall& call) {
    const auto [a, b] = operand_pair(call);
    call.set_output(0, compare(call, op, a, b));
  };
  return {.type = type, .since = since, .lower = lower, .inputs = 2};
}

BinaryOp remainder_op(const Attributes& attributes) {
  const std::int64_t fmod = attributes.integer("fmod", 0);
  if (fmod != 0 && fmod != 1) {
    reject("fmod is {}, but must be 0 or 1", fmod);
  }
  return fmod == 0 ? BinaryOp::mod : BinaryOp::fmod;
}

BinaryOp shift_op(const Attributes& attributes) {
  const std::string direction = attributes.text("direction");
  if (direction != "LEFT" && direction != "RIGHT") {
    reject("direction is {}, but must be LEFT or RIGHT", printable_name(direction));
  }
  return direction == "LEFT" ? BinaryOp::shift_left : BinaryOp::shift_right;
}

/// For an operator whose attribute chooses the operation.
template <BinaryOp (*choose)(const Attributes&)>
Operator chosen_row(std::string_view type, std::int64_t since, std::string_view attribute) {
  const auto lower = [](OperatorCall& call) {
    call.set_output(0, binary_of_inputs(call, choose(call.attributes())));
  };
  return {.type = type,
          .since = since,
          .lower = lower,
          .inputs = 2,
          .attributes = attribute,
          .check = [](const Node& node) { choose(node.attributes); }};
}

void lower_prelu(OperatorCall& call) {
  const AnyTensor y = binary_of_inputs(call, BinaryOp::prelu);
  if (y.shape() != call.shape(0)) {
    reject("the slope has shape {}, which does not broadcast to {}", call.shape(1), call.shape(0));
  }
  call.set_output(0, y);
}

void lower_where(OperatorCall& call) {
  dtype_among(call, 0, DType::boolean);
  const DType dtype = common_dtype(call, 1);
  const Tensor<Boolean> condition = call.input(0).as<Boolean>();
  const TensorOrNumber<Any> a = operand(call, 1, condition.rank());
  const TensorOrNumber<Any> b = operand(call, 2, condition.rank());
  call.set_output(0, call.compute(Where<Any>{condition, a, b}, {.dtype = dtype}));
}

/// Combines all inputs from left to right, in `dtype`.
AnyTensor folded_inputs(OperatorCall& call, BinaryOp op, DType dtype) {
  const bool starts_with_pair = call.input_count() > 1 && dtype == call.dtype(0);
  AnyTensor y =
      starts_with_pair ? binary_of_inputs(call, op) : as_dtype(call, call.input(0), dtype);
  for (std::size_t index = starts_with_pair ? 2 : 1; index < call.input_count(); ++index) {
    TensorOrNumber<Any> next = operand(call, index, y.rank());
    if (!next.number) {
      next = as_dtype(call, next.tensor, dtype);
    }
    y = binary(call, op, y, next);
  }
  return y;
}

Operator extreme_row(std::string_view type, BinaryOp op) {
  const auto lower = [op](OperatorCall& call) {
    call.set_output(0, folded_inputs(call, op, common_dtype(call)));
  };
  return {.type = type, .since = 8, .lower = lower, .inputs = any_number, .formula = op};
}

void lower_sum(OperatorCall& call) {
  const DType dtype = common_dtype(call);
  const bool has_partial_sums = call.input_count() > 2 && dtypes::floating.contains(dtype);
  const AnyTensor sum =
      folded_inputs(call, BinaryOp::add, has_partial_sums ? working_dtype(dtype) : dtype);
  call.set_output(0, as_dtype(call, sum, dtype));
}

void lower_mean(OperatorCall& call) {
  dtype_among(call, 0, dtypes::floating);
  const DType dtype = common_dtype(call);
  const AnyTensor sum = folded_inputs(call, BinaryOp::add, working_dtype(dtype));
  const AnyTensor mean = binary(call, BinaryOp::divide, sum, call.input_count());
  call.set_output(0, as_dtype(call, mean, dtype));
}

/// As in PyTorch, the square roots differ from `pow` at -0 and at minus infinity.
AnyTensor power_by_number(OperatorCall& call, const AnyTensor& x, const Scalar& exponent) {
  const double real = exponent.real();
  if (real == 1) {
    return x;
  }
  if (real == 2) {
    return binary(call, BinaryOp::multiply, x, x);
  }
  if (dtypes::floating.contains(x.dtype())) {
    if (std::abs(real) == 0.5) {
      return unary(call, real > 0 ? UnaryOp::sqrt : UnaryOp::rsqrt, x);
    }
    if (real == -1) {
      return unary(call, UnaryOp::reciprocal, x);
    }
  }
  return binary(call, BinaryOp::power, x, exponent);
}

/// Whether a request in the base's dtype keeps this exponent exactly.
bool can_be_number(DType base, DType of_exponent, double exponent) {
  const bool fits_every_dtype =
      exponent >= 0 && exponent <= 127 && exponent == std::floor(exponent);
  const bool is_f32_at_most =
      dtypes::floating.contains(base) && working_dtype(of_exponent) == DType::f32;
  return base == of_exponent || fits_every_dtype || is_f32_at_most;
}

/// The power in a dtype that holds both inputs.
AnyTensor mixed_power(OperatorCall& call, const AnyTensor& x, const AnyTensor& exponent) {
  const auto power_in = [&](DType dtype) {
    const AnyTensor base = as_dtype(call, x, dtype);
    return binary(call, BinaryOp::power, base, as_dtype(call, exponent, dtype));
  };
  if (dtypes::floating.contains(x.dtype())) {
    return power_in(working_dtype(x.dtype()) == DType::f64 ? DType::f64
                                                           : working_dtype(exponent.dtype()));
  }
  AnyTensor exact = power_in(DType::i64);
  if (dtypes::integer.contains(exponent.dtype())) {
    return exact;
  }
  // A floating power may fall just short of the integer, and would then be cut to the one below.
  const AnyTensor truncated = as_dtype(call, power_in(DType::f64), DType::i64);
  const AnyTensor whole = unary(call, UnaryOp::floor, exponent);
  return where(call, compare(call, CompareOp::equal, whole, exponent), exact, truncated);
}

void lower_pow(OperatorCall& call) {
  const DType base = dtype_among(call, 0, dtypes::number);
  const DType exponent = dtype_among(call, 1, dtypes::number);
  const std::optional<Scalar> number = known_number(call, 1, call.shape(0).size());
  if (number && can_be_number(base, exponent, number->real())) {
    call.set_output(0, power_by_number(call, call.input(0), *number));
  } else if (base == exponent) {
    call.set_output(0, binary_of_inputs(call, BinaryOp::power));
  } else {
    const AnyTensor x = call.input(0);
    call.set_output(0, wrapped_to(call, mixed_power(call, x, call.input(1)), base));
  }
}

}  // namespace

std::vector<Operator> binary_rows() {
  return {
      binary_row("Add", 7, BinaryOp::add),
      binary_row("Sub", 7, BinaryOp::subtract),
      binary_row("Mul", 7, BinaryOp::multiply),
      binary_row("Div", 7, BinaryOp::divide),
      binary_row("And", 7, BinaryOp::logical_and),
      binary_row("Or", 7, BinaryOp::logical_or),
      binary_row("Xor", 7, BinaryOp::logical_xor),
      binary_row("BitwiseAnd", 18, BinaryOp::bitwise_and),
      binary_row("BitwiseOr", 18, BinaryOp::bitwise_or),
      binary_row("BitwiseXor", 18, BinaryOp::bitwise_xor),
      chosen_row<shift_op>("BitShift", 11, "direction"),
      chosen_row<remainder_op>("Mod", 10, "fmod"),
      comparison_row("Equal", 7, CompareOp::equal),
      comparison_row("Greater", 9, CompareOp::greater),
      comparison_row("GreaterOrEqual", 12, CompareOp::greater_equal),
      comparison_row("Less", 9, CompareOp::less),
      comparison_row("LessOrEqual", 12, CompareOp::less_equal),
      extreme_row("Max", BinaryOp::max),
      extreme_row("Min", BinaryOp::min),
      {.type = "Sum", .since = 8, .lower = lower_sum, .inputs = any_number},
      {.type = "Mean", .since = 8, .lower = lower_mean, .inputs = any_number},
      {.type = "Pow", .since = 7, .lower = lower_pow, .inputs = 2, .formula = BinaryOp::power},
      {.type = "PRelu", .since = 9, .lower = lower_prelu, .inputs = 2, .formula = BinaryOp::prelu},
      {.type = "Where", .since = 9, .lower = lower_where, .inputs = 3},
  };
}

}  // namespace cuactor::detail::ir::math
