#pragma once

// Element arithmetic that the host and CUDA versions share, so that both round alike.

#include <cstdint>
#include <limits>
#include <type_traits>

#include <cuactor/base/dtype.hpp>
#include <cuactor/base/scalar.hpp>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define CUACTOR_HOST_DEVICE __host__ __device__
#else
#define CUACTOR_HOST_DEVICE
#endif

namespace cuactor::detail {

/// The type in which sums and formulas over `T` are computed.
template <Floating T>
using Accumulator = std::conditional_t<std::is_same_v<T, double>, double, float>;

/// `Half` and `BFloat16` as `float`, `Boolean` as 0 or 1, and every other type as it is.
template <Element T>
CUACTOR_HOST_DEVICE auto widen(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, Boolean>) {
    return static_cast<std::uint8_t>(value ? 1 : 0);
#ifdef __CUDA_ARCH__
  } else if constexpr (std::is_same_v<T, Half>) {
    return __half2float(__ushort_as_half(value.bits()));
#endif
  } else {
    return static_cast<float>(value);
  }
}

/// Converts to a floating type by rounding to nearest (through `float` for the 16-bit ones), and to
/// an integer by rounding toward zero and saturating, with NaN as 0. A `Boolean` is true for all
/// but 0.
template <Element To, Element From>
CUACTOR_HOST_DEVICE To convert(From from) {
  const auto value = widen(from);
  if constexpr (std::is_same_v<To, From>) {
    return from;
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return Boolean(value != 0);
  } else if constexpr (std::is_floating_point_v<To>) {
    return static_cast<To>(value);
#ifdef __CUDA_ARCH__
  } else if constexpr (std::is_same_v<To, Half>) {
    return Half::from_bits(__half_as_ushort(__float2half_rn(static_cast<float>(value))));
  } else if constexpr (std::is_same_v<To, BFloat16>) {
    return BFloat16::from_bits(
        __bfloat16_as_ushort(__float2bfloat16_rn(static_cast<float>(value))));
#endif
  } else if constexpr (Floating<To>) {
    return To(static_cast<float>(value));
  } else {
    using Wide = std::conditional_t<Floating<From>, double, std::int64_t>;
    constexpr To lowest = std::numeric_limits<To>::lowest();
    constexpr To highest = std::numeric_limits<To>::max();
    const auto wide = static_cast<Wide>(+value);
    if (wide >= static_cast<Wide>(highest)) {
      return highest;
    }
    if (wide > static_cast<Wide>(lowest)) {
      return static_cast<To>(wide);
    }
    return wide <= static_cast<Wide>(lowest) ? lowest : To{0};
  }
}

template <Element To>
CUACTOR_HOST_DEVICE To convert_scalar(const Scalar& value) {
  return value.is_integer() ? convert<To>(value.integer()) : convert<To>(value.real());
}

/// Throws `std::logic_error`, for a dtype that a request's checks should have refused.
[[noreturn]] void throw_unexpected(DType dtype);

/// Calls `function.template operator()<T>()` for the floating type that `dtype` names. Throws if it
/// names none.
template <class Function>
decltype(auto) visit_floating(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::f32:
      return function.template operator()<float>();
    case DType::f64:
      return function.template operator()<double>();
    case DType::f16:
      return function.template operator()<Half>();
    case DType::bf16:
      return function.template operator()<BFloat16>();
    default:
      throw_unexpected(dtype);
  }
}

/// Like `visit_floating`, with the integer types too.
template <class Function>
decltype(auto) visit_number(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::i8:
      return function.template operator()<std::int8_t>();
    case DType::u8:
      return function.template operator()<std::uint8_t>();
    case DType::i32:
      return function.template operator()<std::int32_t>();
    case DType::u32:
      return function.template operator()<std::uint32_t>();
    case DType::i64:
      return function.template operator()<std::int64_t>();
    default:
      return visit_floating(dtype, function);
  }
}

/// Like `visit_floating`, for every element type.
template <class Function>
decltype(auto) visit_element(DType dtype, const Function& function) {
  if (dtype == DType::boolean) {
    return function.template operator()<Boolean>();
  }
  return visit_number(dtype, function);
}

/// The same, with the integer type that has the size of `dtype`. Code that only moves elements then
/// has four instances in place of ten.
template <class Function>
decltype(auto) visit_width(DType dtype, const Function& function) {
  switch (size_of(dtype)) {
    case 1:
      return function.template operator()<std::uint8_t>();
    case 2:
      return function.template operator()<std::uint16_t>();
    case 4:
      return function.template operator()<std::uint32_t>();
    default:
      return function.template operator()<std::uint64_t>();
  }
}

}  // namespace cuactor::detail
