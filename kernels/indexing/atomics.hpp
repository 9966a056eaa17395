#pragma once

// Atomic operations for jobs that both backends run. The mock runs a job's indices one after
// another, so there they are plain reads and writes.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <cuactor/kernels/common/element.hpp>

namespace cuactor::detail {

template <class T>
concept AtomicElement = OneOf<T, float, double, std::int64_t>;

/// The type that CUDA's atomic functions take for the bits of a `T`.
template <AtomicElement T>
using AtomicBits = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

template <AtomicElement T>
CUACTOR_HOST_DEVICE AtomicBits<T> atomic_bits(T value) {
  AtomicBits<T> bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/// Stores `desired` if `*at` has the bits of `expected`. Gives what it held before.
template <AtomicElement T>
CUACTOR_HOST_DEVICE T atomic_compare_exchange(T* at, T expected, T desired) {
#ifdef __CUDA_ARCH__
  const AtomicBits<T> bits =
      atomicCAS(reinterpret_cast<AtomicBits<T>*>(at), atomic_bits(expected), atomic_bits(desired));
  T old;
  memcpy(&old, &bits, sizeof old);
#else
  const T old = *at;
  *at = atomic_bits(old) == atomic_bits(expected) ? desired : old;
#endif
  return old;
}

/// Integers wrap around.
template <AtomicElement T>
CUACTOR_HOST_DEVICE void atomic_add(T* at, T value) {
  using Term = std::conditional_t<std::is_integral_v<T>, AtomicBits<T>, T>;
#ifdef __CUDA_ARCH__
  atomicAdd(reinterpret_cast<Term*>(at), static_cast<Term>(value));
#else
  *at = static_cast<T>(static_cast<Term>(*at) + static_cast<Term>(value));
#endif
}

/// Keeps the larger of the two, where negative numbers rank above all others.
CUACTOR_HOST_DEVICE inline void atomic_unsigned_max(std::int64_t* at, std::int64_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(reinterpret_cast<unsigned long long*>(at), atomic_bits(value));
#else
  *at = static_cast<std::int64_t>(std::max(atomic_bits(*at), atomic_bits(value)));
#endif
}

}  // namespace cuactor::detail
