#pragma once

// What a row of the table says about its operation, beside the formula.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/elementwise/parameters.hpp>

namespace cuactor::detail::elementwise {

/// The dtypes that an operation accepts.
enum class Takes : std::uint8_t { floats, integers, numbers, bools, anything };

/// A GPU kernel takes the registers of its most demanding formula. So the heavy formulas have
/// kernels of their own, and the light ones still run at the speed of memory.
enum class Cost : std::uint8_t { light, heavy };

constexpr DTypeSet dtypes_of(Takes takes) {
  switch (takes) {
    case Takes::floats:
      return dtypes::floating;
    case Takes::integers:
      return dtypes::integer;
    case Takes::numbers:
      return dtypes::number;
    case Takes::bools:
      return DType::boolean;
    case Takes::anything:
      break;
  }
  return dtypes::all;
}

constexpr std::size_t arity_of(Signature signature) {
  switch (signature) {
    case Signature::unary:
    case Signature::predicate:
    case Signature::activation:
      return 1;
    case Signature::binary:
    case Signature::compare:
    case Signature::gated:
      return 2;
    case Signature::where:
      break;
  }
  return 3;
}

constexpr bool gives_bool(Signature signature) {
  return signature == Signature::compare || signature == Signature::predicate;
}

inline constexpr std::size_t signature_count = static_cast<std::size_t>(Signature::gated) + 1;
inline constexpr int most_codes = 64;
inline constexpr std::size_t key_count = signature_count * most_codes;

/// A small number for a kernel to switch on. 0, which no row has, if the code is out of range.
constexpr int key_of(const Op& op) {
  return op.code > 0 && op.code < most_codes
             ? (static_cast<int>(op.signature) * most_codes) + static_cast<int>(op.code)
             : 0;
}

/// A row, for code that reads the table at run time.
struct RowInfo {
  Op op{};
  const char* name = nullptr;
  DTypeSet dtypes{};
  Cost cost = Cost::light;
};

/// A row as the table has it. The enumerator's type gives the signature, and so the arity and the
/// kind of result.
template <auto enumerator, Takes takes, Cost row_cost = Cost::light>
struct Row {
  static constexpr Signature signature = Op(enumerator).signature;
  static constexpr int key = key_of(enumerator);
  static constexpr Cost cost = row_cost;
  static_assert(key != 0, "enumerators are from 1 to most_codes - 1");

  /// Whether the formula is ever called with this type. See `visit_compute_type`.
  template <class Value>
  static constexpr bool computes_in =
      std::is_floating_point_v<Value> ? takes != Takes::integers && takes != Takes::bools
                                      : takes != Takes::floats;

  [[nodiscard]] constexpr RowInfo info() const {
    return {enumerator, name, dtypes_of(takes), cost};
  }

  const char* name;
};

}  // namespace cuactor::detail::elementwise
