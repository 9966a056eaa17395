#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/reduction.hpp>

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
///
/// Those of 16 bits are only ever handled in pairs. If the compiler saw single ones, it would take
/// the registers apart right after the load, and so wait for that before it starts the next.
template <class T>
class Pack {
 public:
  static constexpr int width = full_width<T>;
  using Widened = std::array<Accumulator<T>, width>;

  /// Without `vector`, it reads only `components` elements, and needs no alignment.
  __device__ static Pack load(const T* from, bool vector = true, int components = width) {
    if (vector) {
      const uint4 bits = *reinterpret_cast<const uint4*>(from);
      Pack pack;
      pack.words_ = {bits.x, bits.y, bits.z, bits.w};
      return pack;
    }
    return of([&](int component) { return from[component < components ? component : 0]; });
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

  __device__ void store(T* to) const {
    *reinterpret_cast<uint4*>(to) = {words_[0], words_[1], words_[2], words_[3]};
  }

  [[nodiscard]] __device__ Widened widened() const {
    Widened wide;
    if constexpr (std::is_same_v<T, Half>) {
      static_for<word_count>([&](int word) {
        asm("{ .reg .f16 low, high; mov.b32 {low, high}, %2;"
            "  cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
            : "=f"(wide[2 * word]), "=f"(wide[(2 * word) + 1])
            : "r"(words_[word]));
      });
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      static_for<word_count>([&](int word) {
        wide[2 * word] = __uint_as_float(words_[word] << 16U);
        wide[(2 * word) + 1] = __uint_as_float(words_[word] & 0xffff0000U);
      });
    } else {
      memcpy(&wide, &words_, vector_bytes);
    }
    return wide;
  }

  /// The sums of the components, each rounded to `T`.
  [[nodiscard]] __device__ Pack operator+(Pack other) const {
#if __CUDA_ARCH__ >= 900
    if constexpr (sizeof(T) == sizeof(Half)) {
      static_for<word_count>([&](int word) {
        if constexpr (std::is_same_v<T, Half>) {
          asm("add.rn.f16x2 %0, %0, %1;" : "+r"(other.words_[word]) : "r"(words_[word]));
        } else {
          asm("add.rn.bf16x2 %0, %0, %1;" : "+r"(other.words_[word]) : "r"(words_[word]));
        }
      });
    } else
#endif
    {
      other = combined(other, Sum{});
    }
    return other;
  }

  /// The larger of each two components. NaN wins.
  [[nodiscard]] __device__ Pack maximum(Pack other) const {
#if __CUDA_ARCH__ >= 800
    if constexpr (sizeof(T) == sizeof(Half)) {
      static_for<word_count>([&](int word) {
        if constexpr (std::is_same_v<T, Half>) {
          asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(other.words_[word]) : "r"(words_[word]));
        } else {
          asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(other.words_[word]) : "r"(words_[word]));
        }
      });
    } else
#endif
    {
      other = combined(other, Maximum{});
    }
    return other;
  }

 private:
  static constexpr int word_count = vector_bytes / sizeof(std::uint32_t);

  /// The pack of `element(component)`.
  template <class Function>
  __device__ static Pack of(const Function& element) {
    Pack pack;
    if constexpr (sizeof(T) == sizeof(Half)) {
      static_for<word_count>([&](int word) {
        pack.words_[word] =
            element(2 * word).bits() | (std::uint32_t{element((2 * word) + 1).bits()} << 16U);
      });
    } else {
      T values[width];
      static_for<width>([&](int component) { values[component] = element(component); });
      memcpy(&pack.words_, values, vector_bytes);
    }
    return pack;
  }

  template <class Combine>
  [[nodiscard]] __device__ Pack combined(const Pack& other, const Combine& combine) const {
    const Widened left = widened();
    const Widened right = other.widened();
    return of(
        [&](int component) { return convert<T>(combine(left[component], right[component])); });
  }

  alignas(vector_bytes) std::array<std::uint32_t, word_count> words_{};
};

}  // namespace cuactor::detail
