#pragma once

#include <array>
#include <cstring>

#include <cuactor/kernels/common/lanes.hpp>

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

  /// Without `vector`, it reads only `lanes` elements, and needs no alignment.
  __device__ static Pack load(const T* from, bool vector = true, int lanes = width) {
    Pack pack;
    if (vector) {
      pack.bits_ = *reinterpret_cast<const uint4*>(from);
    } else {
      T values[width];
#pragma unroll
      for (int lane = 0; lane < width; ++lane) {
        values[lane] = from[lane < lanes ? lane : 0];
      }
      memcpy(&pack.bits_, values, lanes_bytes);
    }
    return pack;
  }

  __device__ static void store(T* to, const Widened& wide, bool vector = true, int lanes = width) {
    T values[width];
#pragma unroll
    for (int lane = 0; lane < width; ++lane) {
      values[lane] = convert<T>(wide[lane]);
    }
    if (vector) {
      uint4 bits;
      memcpy(&bits, values, lanes_bytes);
      *reinterpret_cast<uint4*>(to) = bits;
    } else {
#pragma unroll
      for (int lane = 0; lane < width; ++lane) {
        if (lane < lanes) {
          to[lane] = values[lane];
        }
      }
    }
  }

  [[nodiscard]] __device__ Widened widened() const {
    T values[width];
    memcpy(static_cast<void*>(values), &bits_, lanes_bytes);
    Widened wide;
#pragma unroll
    for (int lane = 0; lane < width; ++lane) {
      wide[lane] = widen(values[lane]);
    }
    return wide;
  }

 private:
  uint4 bits_{};
};

}  // namespace cuactor::detail
