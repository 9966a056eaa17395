#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <cuactor/base/boolean.hpp>
#include <cuactor/base/half.hpp>

namespace cuactor {

/// An element type, as a value.
enum class DType : std::uint8_t { f32, f64, f16, bf16, i8, u8, i32, u32, i64, boolean };

namespace detail {
template <class T, class... Options>
concept OneOf = (std::same_as<T, Options> || ...);
}

template <class T>
concept Floating = detail::OneOf<T, float, double, Half, BFloat16>;

template <class T>
concept FloatingOrInt8 = Floating<T> || std::same_as<T, std::int8_t>;

template <class T>
concept Integer =
    detail::OneOf<T, std::int8_t, std::uint8_t, std::int32_t, std::uint32_t, std::int64_t>;

template <class T>
concept Number = Floating<T> || Integer<T>;

/// A type that a tensor can hold.
template <class T>
concept Element = Number<T> || std::same_as<T, Boolean>;

/// Stands for an element type that is known only at run time. See `AnyTensor`.
struct Any {};

template <class T>
concept FloatingOrAny = Floating<T> || std::same_as<T, Any>;
template <class T>
concept FloatingInt8OrAny = FloatingOrInt8<T> || std::same_as<T, Any>;
template <class T>
concept NumberOrAny = Number<T> || std::same_as<T, Any>;
template <class T>
concept ElementOrAny = Element<T> || std::same_as<T, Any>;

template <Element T>
inline constexpr DType dtype_of = DType::f32;
template <>
inline constexpr DType dtype_of<double> = DType::f64;
template <>
inline constexpr DType dtype_of<Half> = DType::f16;
template <>
inline constexpr DType dtype_of<BFloat16> = DType::bf16;
template <>
inline constexpr DType dtype_of<std::int8_t> = DType::i8;
template <>
inline constexpr DType dtype_of<std::uint8_t> = DType::u8;
template <>
inline constexpr DType dtype_of<std::int32_t> = DType::i32;
template <>
inline constexpr DType dtype_of<std::uint32_t> = DType::u32;
template <>
inline constexpr DType dtype_of<std::int64_t> = DType::i64;
template <>
inline constexpr DType dtype_of<Boolean> = DType::boolean;

inline constexpr std::array all_dtypes{DType::f32, DType::f64,    DType::f16, DType::bf16,
                                       DType::i8,  DType::u8,     DType::i32, DType::u32,
                                       DType::i64, DType::boolean};

/// Whether it is one of the enumerators, and not some other number that was cast to a `DType`.
constexpr bool is_known(DType dtype) {
  return static_cast<std::size_t>(dtype) < all_dtypes.size();
}

/// Bytes per element. `dtype` must be known.
constexpr std::size_t size_of(DType dtype) {
  constexpr std::array<std::size_t, all_dtypes.size()> sizes{4, 8, 2, 2, 1, 1, 4, 4, 8, 1};
  return sizes[static_cast<std::size_t>(dtype)];
}

constexpr std::string_view to_string(DType dtype) {
  constexpr std::array names{"f32", "f64", "f16", "bf16", "i8", "u8", "i32", "u32", "i64", "bool"};
  return is_known(dtype) ? names[static_cast<std::size_t>(dtype)] : "unknown";
}

}  // namespace cuactor
