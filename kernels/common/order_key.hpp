#pragma once

// Numbers as unsigned integers in the same order, so that they can be sorted and selected by their
// bits. NaN is above every number, as in PyTorch, and the two zeros are equal.

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <cuactor/kernels/common/element.hpp>

namespace cuactor::detail {

template <class T>
using OrderKey = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

/// Low bits that are zero in a floating number are zero in its key too.
template <Number T>
CUACTOR_HOST_DEVICE OrderKey<T> order_key(T number) {
  using Key = OrderKey<T>;
  constexpr Key middle = ~(~Key{0} >> 1U);
  if constexpr (Floating<T>) {
    constexpr auto infinity = std::bit_cast<Key>(std::numeric_limits<Accumulator<T>>::infinity());
    const auto bits = std::bit_cast<Key>(widen(number));
    const Key magnitude = bits & ~middle;
    if (magnitude > infinity) {
      return ~Key{0};
    }
    return bits == magnitude ? middle + magnitude : middle - magnitude;
  } else {
    return static_cast<Key>(+number) + (std::is_signed_v<T> ? middle : 0);
  }
}

/// The `float` that has this key.
CUACTOR_HOST_DEVICE inline float from_order_key(std::uint32_t key) {
  constexpr std::uint32_t middle = 1U << 31U;
  return std::bit_cast<float>(key >= middle ? key - middle : (middle - key) | middle);
}

}  // namespace cuactor::detail
