#pragma once

// Each operation here has a row in table.hpp. New ones are appended. `unset` has no row, so a
// request whose `op` was left out is refused.

#include <array>
#include <cstddef>
#include <cstdint>

#include <cuactor/base/scalar.hpp>
#include <cuactor/kernels/activation/parameters.hpp>

namespace cuactor {

/// What a `Unary` computes. Each takes the floating types, unless it says otherwise.
enum class UnaryOp : std::int64_t {
  unset,
  negate,  ///< Also integers.
  abs,     ///< Also integers.
  sign,    ///< -1, 0 or 1, and 0 for NaN. Also integers.
  reciprocal,
  sqrt,
  rsqrt,  ///< 1 / sqrt(x)
  exp,
  expm1,  ///< exp(x) - 1, accurate near 0.
  log,
  log1p,  ///< log(1 + x), accurate near 0.
  erf,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  floor,
  ceil,
  round,        ///< To the nearest whole number, ties to even.
  logical_not,  ///< Only `Boolean`.
  bitwise_not,  ///< Only integers.
};

/// What a `Binary` computes. Each takes floating and integer types, unless it says otherwise.
enum class BinaryOp : std::int64_t {
  unset,
  add,
  subtract,
  multiply,
  divide,       ///< Integers round toward zero, and give 0 if b is 0.
  power,        ///< Integers give 0 for a negative b, unless a is 1 or -1.
  min,          ///< NaN if either is.
  max,          ///< NaN if either is.
  mod,          ///< The remainder with b's sign, as in Python. Integers give 0 if b is 0.
  fmod,         ///< The remainder with a's sign, as in C. Integers give 0 if b is 0.
  prelu,        ///< a above 0, and otherwise a * b.
  logical_and,  ///< Only `Boolean`.
  logical_or,   ///< Only `Boolean`.
  logical_xor,  ///< Only `Boolean`.
  bitwise_and,  ///< Only integers.
  bitwise_or,   ///< Only integers.
  bitwise_xor,  ///< Only integers.
  shift_left,   ///< Only integers. A negative or oversized b shifts every bit out.
  shift_right,  ///< The same, and a negative a stays negative.
};

/// What a `Compare` asks of a and b, in any dtype. With a NaN, only `not_equal` is true.
enum class CompareOp : std::int64_t {
  unset,
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
};

/// What a `Predicate` asks of a floating x.
enum class PredicateOp : std::int64_t {
  unset,
  is_nan,
  is_infinite,
  is_positive_infinity,
  is_negative_infinity,
};

namespace detail::elementwise {

/// Which inputs an operation has, and what it gives. `T` is the dtype that it runs in.
enum class Signature : std::int64_t {
  unary,       ///< T -> T
  binary,      ///< T, T -> T
  compare,     ///< T, T -> Boolean
  predicate,   ///< T -> Boolean
  where,       ///< Boolean, T, T -> T
  activation,  ///< T -> T, with an `ActivationFunction`.
  gated,       ///< T, T -> T, with an `ActivationFunction`.
};

inline constexpr std::size_t most_inputs = 3;

/// The common gates have rows of their own, so that their kernel holds no other activation.
enum class GatedOp : std::int64_t { unset, any, swiglu, geglu, approximate_geglu };

/// Names a row of the table. It may hold any value that a user has cast to one of the enums.
struct Op {
  constexpr Op() = default;
  constexpr Op(UnaryOp op) : code(static_cast<std::int64_t>(op)) {}
  constexpr Op(BinaryOp op) : signature(Signature::binary), code(static_cast<std::int64_t>(op)) {}
  constexpr Op(CompareOp op) : signature(Signature::compare), code(static_cast<std::int64_t>(op)) {}
  constexpr Op(PredicateOp op)
      : signature(Signature::predicate), code(static_cast<std::int64_t>(op)) {}
  constexpr Op(GatedOp op) : signature(Signature::gated), code(static_cast<std::int64_t>(op)) {}
  /// For a signature that has one row.
  constexpr Op(Signature only) : signature(only), code(1) {}

  bool operator==(const Op&) const = default;

  Signature signature = Signature::unary;
  std::int64_t code = 0;
};

/// A request that needs only `op` sends only that, and the rest keeps these defaults.
struct Parameters {
  Op op{};
  /// For each input whose tensor is left out, the number that stands in its place.
  std::array<Scalar, most_inputs> numbers{};
  ActivationFunction activation{};
};

}  // namespace detail::elementwise
}  // namespace cuactor
