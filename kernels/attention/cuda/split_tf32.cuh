#pragma once

// Products of f32 on tensor cores, which take only TF32, with 11 significant bits. So each factor
// is split into a high and a low part, and three products of parts give about 21 bits.

#include <cuda_runtime.h>

namespace cuactor::detail::attention::flash {

struct SplitFloat {
  /// Rounded to TF32. It is infinite or NaN just if the value is.
  unsigned high;
  /// Tensor cores ignore the bits that TF32 lacks.
  unsigned low;
};

__device__ inline SplitFloat split(float value) {
  // To round, we add about half of TF32's last place, unless that could overflow. Adding it to the
  // bits instead would turn some NaNs into zero.
  const float raised = fabsf(value) >= 0x1p127F ? value : value * 0x1.0018p0F;
  const unsigned high = __float_as_uint(raised) & 0xFFFFE000U;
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

/// A thread's part of 16 by 8 sums. An infinite factor makes the products with low parts NaN, while
/// that of the high parts is what f32 would give. So the two kinds are summed apart.
struct SplitSums {
  float4 high;
  float4 low;

  [[nodiscard]] __device__ float4 joined() const {
    const auto join = [](float most, float rest) { return isfinite(most) ? most + rest : most; };
    return {join(high.x, low.x), join(high.y, low.y), join(high.z, low.z), join(high.w, low.w)};
  }
};

/// A warp's `sums += a b`, for b of 8 by 8.
__device__ inline void multiply_split([[maybe_unused]] SplitSums& sums,
                                      [[maybe_unused]] const SplitOperand& a,
                                      [[maybe_unused]] SplitFloat b0,
                                      [[maybe_unused]] SplitFloat b1) {
#if __CUDA_ARCH__ >= 800
#define CUACTOR_TF32_MMA(to, of_a, of_b)                                     \
  asm volatile(                                                              \
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "                  \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"      \
      : "+f"(sums.to.x), "+f"(sums.to.y), "+f"(sums.to.z), "+f"(sums.to.w)   \
      : "r"(a.values[0].of_a), "r"(a.values[1].of_a), "r"(a.values[2].of_a), \
        "r"(a.values[3].of_a), "r"(b0.of_b), "r"(b1.of_b))
  CUACTOR_TF32_MMA(low, low, high);
  CUACTOR_TF32_MMA(high, high, high);
  CUACTOR_TF32_MMA(low, high, low);
#undef CUACTOR_TF32_MMA
#endif
}

}  // namespace cuactor::detail::attention::flash
