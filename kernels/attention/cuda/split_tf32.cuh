#pragma once

// Products of f32 on tensor cores, which take only TF32, with 11 significant bits. So each factor
// is split into a high and a low part, and three products of parts give about 21 bits. An infinite
// factor gives NaN.

#include <cuda_runtime.h>

namespace cuactor::detail::attention::flash {

struct SplitFloat {
  /// Rounded to TF32.
  unsigned high;
  /// Tensor cores ignore the bits that TF32 lacks.
  unsigned low;
};

__device__ inline SplitFloat split(float value) {
  const unsigned high = (__float_as_uint(value) + 0x1000U) & 0xFFFFE000U;
  return {high, __float_as_uint(value - __uint_as_float(high))};
}
/// For an f32 that `load_square` has given.
__device__ inline SplitFloat split(unsigned bits) {
  return split(__uint_as_float(bits));
}

/// A thread's part of a left operand of 16 by 8, in the instruction's order.
struct SplitOperand {
  SplitFloat values[4];
};

/// A warp's `sums += a b`, for b of 8 by 8.
__device__ inline void multiply_split([[maybe_unused]] float4& sums,
                                      [[maybe_unused]] const SplitOperand& a,
                                      [[maybe_unused]] SplitFloat b0,
                                      [[maybe_unused]] SplitFloat b1) {
#if __CUDA_ARCH__ >= 800
#define CUACTOR_TF32_MMA(of_a, of_b)                                         \
  asm volatile(                                                              \
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "                  \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"      \
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)               \
      : "r"(a.values[0].of_a), "r"(a.values[1].of_a), "r"(a.values[2].of_a), \
        "r"(a.values[3].of_a), "r"(b0.of_b), "r"(b1.of_b))
  CUACTOR_TF32_MMA(low, high);
  CUACTOR_TF32_MMA(high, low);
  CUACTOR_TF32_MMA(high, high);
#undef CUACTOR_TF32_MMA
#endif
}

}  // namespace cuactor::detail::attention::flash
