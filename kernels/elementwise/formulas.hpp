#pragma once

// The formulas that are too long for their row of the table. Every integer dtype is computed in
// `std::int64_t` and wraps when it is stored. Each formula has a result for all inputs.

#include <cmath>
#include <cstdint>
#include <type_traits>

#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/kernels/common/element.hpp>

namespace cuactor::detail::elementwise {

/// An integer as unsigned, whose overflow is defined to wrap. A floating value as it is.
template <class Value>
CUACTOR_HOST_DEVICE auto wrapping(Value x) {
  if constexpr (std::is_integral_v<Value>) {
    return static_cast<std::uint64_t>(x);
  } else {
    return x;
  }
}

template <class Value>
CUACTOR_HOST_DEVICE auto magnitude(Value x) {
  if constexpr (std::is_integral_v<Value>) {
    return x < 0 ? -wrapping(x) : wrapping(x);
  } else {
    return std::abs(x);
  }
}

template <class Value>
CUACTOR_HOST_DEVICE bool is_nan(Value x) {
  if constexpr (std::is_integral_v<Value>) {
    return false;
  } else {
    return std::isnan(x);
  }
}

template <class Real>
CUACTOR_HOST_DEVICE Real inverse_root(Real x) {
#ifdef __CUDA_ARCH__
  return rsqrt(x);
#else
  return 1 / std::sqrt(x);
#endif
}

template <class Value>
CUACTOR_HOST_DEVICE Value quotient(Value a, Value b) {
  if constexpr (std::is_integral_v<Value>) {
    // The least integer divided by -1 would trap.
    if (b == 0 || b == -1) {
      return static_cast<Value>(wrapping(a) * wrapping(b));
    }
  }
  return a / b;
}

/// It has the sign of `a`.
template <class Value>
CUACTOR_HOST_DEVICE Value truncated_remainder(Value a, Value b) {
  if constexpr (std::is_integral_v<Value>) {
    return b == 0 || b == -1 ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

/// It has the sign of `b`.
template <class Value>
CUACTOR_HOST_DEVICE Value floored_remainder(Value a, Value b) {
  const Value rest = truncated_remainder(a, b);
  if (rest == 0) {
    return b < 0 ? -Value{0} : Value{0};
  }
  return (rest < 0) == (b < 0) ? rest : rest + b;
}

template <class Value>
CUACTOR_HOST_DEVICE Value raised(Value base, Value exponent) {
  if constexpr (std::is_integral_v<Value>) {
    if (exponent < 0 && base != 1 && base != -1) {
      return 0;
    }
    // For those two bases, only the exponent's last bit counts, so its sign does not matter.
    std::uint64_t result = 1;
    std::uint64_t square = wrapping(base);
    for (std::uint64_t bits = wrapping(exponent); bits != 0; bits >>= 1U) {
      result *= (bits & 1U) != 0 ? square : 1;
      square *= square;
    }
    return static_cast<Value>(result);
  } else {
    // Exported models spell out norms and GELU with squares and cubes, for which pow is slow.
    if (exponent == 2) {
      return base * base;
    }
    return exponent == 3 ? base * base * base : std::pow(base, exponent);
  }
}

CUACTOR_HOST_DEVICE inline std::uint64_t shifted_left(std::int64_t a, std::int64_t bits) {
  return wrapping(bits) < 64 ? wrapping(a) << wrapping(bits) : 0;
}

CUACTOR_HOST_DEVICE inline std::int64_t shifted_right(std::int64_t a, std::int64_t bits) {
  return a >> (wrapping(bits) < 64 ? bits : 63);
}

/// For a function that is known to be of this kind, so that the compiler drops the others' code.
template <Activation kind, class Real>
CUACTOR_HOST_DEVICE Real activate_as(ActivationFunction function, Real x) {
  function.kind = kind;
  return activate(function, x);
}

}  // namespace cuactor::detail::elementwise
