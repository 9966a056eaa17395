#pragma once

#include <cstdint>

#include <cuactor/base/dtype_set.hpp>

namespace cuactor {

/// i8, u8 or `Any`.
template <class T>
concept ByteOrAny = detail::OneOf<T, std::int8_t, std::uint8_t, Any>;

/// The same, or i32, which sums of their products are.
template <class T>
concept QuantizedOrAny = ByteOrAny<T> || std::same_as<T, std::int32_t>;

namespace detail::dtypes {

inline constexpr DTypeSet byte{DType::i8, DType::u8};

}  // namespace detail::dtypes
}  // namespace cuactor
