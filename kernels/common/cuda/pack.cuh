#pragma once

#include <array>
#include <cstring>

#include <cuactor/kernels/common/aligned_vector.hpp>

namespace cuactor::detail {

/// Asks for whole packs to be brought to the L2 cache, where one instruction can. That is safe
/// while they may still change.
template <class T>
__device__ void prefetch_packs([[maybe_unused]] const T* from, [[maybe_unused]] unsigned elements) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from),
               "r"(elements * static_cast<unsigned>(sizeof(T))));
#endif
}

/// Neighbouring elements, kept as loaded so that they take four registers.
template <class T>
class Pack {
 public:
  static constexpr int width = full_width<T>;
  using Widened = std::array<Accumulator<T>, width>;

  /// Without `vector`, it reads only `components` elements, and needs no alignment.
  __device__ static Pack load(const T* from, bool vector = true, int components = width) {
    Pack pack;
    if (vector) {
      pack.bits_ = *reinterpret_cast<const uint4*>(from);
    } else {
      T values[width];
#pragma unroll
      for (int component = 0; component < width; ++component) {
        values[component] = from[component < components ? component : 0];
      }
      memcpy(&pack.bits_, values, vector_bytes);
    }
    return pack;
  }

  __device__ static void store(T* to, const Widened& wide, bool vector = true,
                               int components = width) {
    T values[width];
#pragma unroll
    for (int component = 0; component < width; ++component) {
      values[component] = convert<T>(wide[component]);
    }
    if (vector) {
      uint4 bits;
      memcpy(&bits, values, vector_bytes);
      *reinterpret_cast<uint4*>(to) = bits;
    } else {
#pragma unroll
      for (int component = 0; component < width; ++component) {
        if (component < components) {
          to[component] = values[component];
        }
      }
    }
  }

  [[nodiscard]] __device__ Widened widened() const {
    T values[width];
    memcpy(static_cast<void*>(values), &bits_, vector_bytes);
    Widened wide;
#pragma unroll
    for (int component = 0; component < width; ++component) {
      wide[component] = widen(values[component]);
    }
    return wide;
  }

 private:
  uint4 bits_{};
};

}  // namespace cuactor::detail
