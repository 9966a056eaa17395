#pragma once

// Every elementwise operation. The checks, the names in errors and metrics, the nodes of a fusion
// and the kernels of both backends all follow from this table.

#include <cmath>

#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/kernels/elementwise/formulas.hpp>
#include <cuactor/kernels/elementwise/row.hpp>

namespace cuactor::detail::elementwise {

/// Calls `row(Row<...>{name}, formula)` for each operation. A formula gets `float` for f32, f16 and
/// bf16, `double` for f64, and `std::int64_t` for integers and for `Boolean`, which is 0 or 1.
template <class Visitor>
CUACTOR_HOST_DEVICE constexpr void for_each_row(const ActivationFunction& activation,
                                                const Visitor& row) {
  using enum Takes;
  using enum Cost;

  row(Row<UnaryOp::negate, numbers>{"negate"}, [](auto x) { return -wrapping(x); });
  row(Row<UnaryOp::abs, numbers>{"abs"}, [](auto x) { return magnitude(x); });
  row(Row<UnaryOp::sign, numbers>{"sign"}, [](auto x) { return x > 0 ? 1 : x < 0 ? -1 : 0; });
  row(Row<UnaryOp::reciprocal, floats>{"reciprocal"}, [](auto x) { return 1 / x; });
  row(Row<UnaryOp::sqrt, floats>{"sqrt"}, [](auto x) { return std::sqrt(x); });
  row(Row<UnaryOp::rsqrt, floats>{"rsqrt"}, [](auto x) { return inverse_root(x); });
  row(Row<UnaryOp::exp, floats>{"exp"}, [](auto x) { return std::exp(x); });
  row(Row<UnaryOp::expm1, floats, heavy>{"expm1"}, [](auto x) { return std::expm1(x); });
  row(Row<UnaryOp::log, floats>{"log"}, [](auto x) { return std::log(x); });
  row(Row<UnaryOp::log1p, floats, heavy>{"log1p"}, [](auto x) { return std::log1p(x); });
  row(Row<UnaryOp::erf, floats>{"erf"}, [](auto x) { return std::erf(x); });
  row(Row<UnaryOp::sin, floats, heavy>{"sin"}, [](auto x) { return std::sin(x); });
  row(Row<UnaryOp::cos, floats, heavy>{"cos"}, [](auto x) { return std::cos(x); });
  row(Row<UnaryOp::tan, floats, heavy>{"tan"}, [](auto x) { return std::tan(x); });
  row(Row<UnaryOp::asin, floats, heavy>{"asin"}, [](auto x) { return std::asin(x); });
  row(Row<UnaryOp::acos, floats, heavy>{"acos"}, [](auto x) { return std::acos(x); });
  row(Row<UnaryOp::atan, floats, heavy>{"atan"}, [](auto x) { return std::atan(x); });
  row(Row<UnaryOp::sinh, floats, heavy>{"sinh"}, [](auto x) { return std::sinh(x); });
  row(Row<UnaryOp::cosh, floats, heavy>{"cosh"}, [](auto x) { return std::cosh(x); });
  row(Row<UnaryOp::tanh, floats>{"tanh"}, [](auto x) { return std::tanh(x); });
  row(Row<UnaryOp::asinh, floats, heavy>{"asinh"}, [](auto x) { return std::asinh(x); });
  row(Row<UnaryOp::acosh, floats, heavy>{"acosh"}, [](auto x) { return std::acosh(x); });
  row(Row<UnaryOp::atanh, floats, heavy>{"atanh"}, [](auto x) { return std::atanh(x); });
  row(Row<UnaryOp::floor, floats>{"floor"}, [](auto x) { return std::floor(x); });
  row(Row<UnaryOp::ceil, floats>{"ceil"}, [](auto x) { return std::ceil(x); });
  row(Row<UnaryOp::round, floats>{"round"}, [](auto x) { return std::rint(x); });
  row(Row<UnaryOp::logical_not, bools>{"logical_not"}, [](auto x) { return x == 0; });
  row(Row<UnaryOp::bitwise_not, integers>{"bitwise_not"}, [](auto x) { return ~x; });

  row(Row<BinaryOp::add, numbers>{"add"}, [](auto a, auto b) { return wrapping(a) + wrapping(b); });
  row(Row<BinaryOp::subtract, numbers>{"subtract"},
      [](auto a, auto b) { return wrapping(a) - wrapping(b); });
  row(Row<BinaryOp::multiply, numbers>{"multiply"},
      [](auto a, auto b) { return wrapping(a) * wrapping(b); });
  row(Row<BinaryOp::divide, numbers>{"divide"}, [](auto a, auto b) { return quotient(a, b); });
  row(Row<BinaryOp::power, numbers, heavy>{"power"}, [](auto a, auto b) { return raised(a, b); });
  row(Row<BinaryOp::min, numbers>{"min"},
      [](auto a, auto b) { return a < b || is_nan(a) ? a : b; });
  row(Row<BinaryOp::max, numbers>{"max"},
      [](auto a, auto b) { return a > b || is_nan(a) ? a : b; });
  row(Row<BinaryOp::mod, numbers, heavy>{"mod"},
      [](auto a, auto b) { return floored_remainder(a, b); });
  row(Row<BinaryOp::fmod, numbers, heavy>{"fmod"},
      [](auto a, auto b) { return truncated_remainder(a, b); });
  row(Row<BinaryOp::prelu, numbers>{"prelu"},
      [](auto a, auto b) { return a > 0 ? wrapping(a) : wrapping(a) * wrapping(b); });
  row(Row<BinaryOp::logical_and, bools>{"logical_and"}, [](auto a, auto b) { return a & b; });
  row(Row<BinaryOp::logical_or, bools>{"logical_or"}, [](auto a, auto b) { return a | b; });
  row(Row<BinaryOp::logical_xor, bools>{"logical_xor"}, [](auto a, auto b) { return a ^ b; });
  row(Row<BinaryOp::bitwise_and, integers>{"bitwise_and"}, [](auto a, auto b) { return a & b; });
  row(Row<BinaryOp::bitwise_or, integers>{"bitwise_or"}, [](auto a, auto b) { return a | b; });
  row(Row<BinaryOp::bitwise_xor, integers>{"bitwise_xor"}, [](auto a, auto b) { return a ^ b; });
  row(Row<BinaryOp::shift_left, integers>{"shift_left"},
      [](auto a, auto b) { return shifted_left(a, b); });
  row(Row<BinaryOp::shift_right, integers>{"shift_right"},
      [](auto a, auto b) { return shifted_right(a, b); });

  row(Row<CompareOp::equal, anything>{"equal"}, [](auto a, auto b) { return a == b; });
  row(Row<CompareOp::not_equal, anything>{"not_equal"}, [](auto a, auto b) { return a != b; });
  row(Row<CompareOp::less, anything>{"less"}, [](auto a, auto b) { return a < b; });
  row(Row<CompareOp::less_equal, anything>{"less_equal"}, [](auto a, auto b) { return a <= b; });
  row(Row<CompareOp::greater, anything>{"greater"}, [](auto a, auto b) { return a > b; });
  row(Row<CompareOp::greater_equal, anything>{"greater_equal"},
      [](auto a, auto b) { return a >= b; });

  row(Row<PredicateOp::is_nan, floats>{"is_nan"}, [](auto x) { return std::isnan(x); });
  row(Row<PredicateOp::is_infinite, floats>{"is_infinite"}, [](auto x) { return std::isinf(x); });
  row(Row<PredicateOp::is_positive_infinity, floats>{"is_positive_infinity"},
      [](auto x) { return std::isinf(x) && x > 0; });
  row(Row<PredicateOp::is_negative_infinity, floats>{"is_negative_infinity"},
      [](auto x) { return std::isinf(x) && x < 0; });

  row(Row<Signature::where, anything>{"where"},
      [](auto condition, auto a, auto b) { return condition != 0 ? a : b; });

  row(Row<Signature::activation, floats, heavy>{"activation"},
      [&](auto x) { return activate(activation, x); });
  row(Row<GatedOp::any, floats, heavy>{"gated"},
      [&](auto gate, auto x) { return activate(activation, gate) * x; });
  row(Row<GatedOp::swiglu, floats>{"gated"},
      [&](auto gate, auto x) { return activate_as<Activation::swish>(activation, gate) * x; });
  row(Row<GatedOp::geglu, floats>{"gated"},
      [&](auto gate, auto x) { return activate_as<Activation::gelu>(activation, gate) * x; });
  row(Row<GatedOp::approximate_geglu, floats>{"gated"}, [&](auto gate, auto x) {
    return activate_as<Activation::approximate_gelu>(activation, gate) * x;
  });
}

}  // namespace cuactor::detail::elementwise
