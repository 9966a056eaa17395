#pragma once

// Instructions of compute capability 8.0 for products of f16 or bf16. In code for an older device
// they do nothing, and their kernels must not be launched: see `loaded_architecture`.

#include <cstdint>
#include <type_traits>

#include <cuactor/kernels/common/element.hpp>

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
#define CUACTOR_AMPERE_ASM(...) asm volatile(__VA_ARGS__)
#else
#define CUACTOR_AMPERE_ASM(...)
#endif

namespace cuactor::detail {

/// Starts a copy of 8 or 16 bytes to an address in shared memory, or of zeros if not `wanted`.
template <int bytes>
__device__ void start_copy(unsigned to, const void* from, bool wanted) {
  // NOLINTNEXTLINE(bugprone-branch-clone): it does not compare instructions.
  if constexpr (bytes == 16) {
    CUACTOR_AMPERE_ASM("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                       "r"(wanted ? bytes : 0));
  } else {
    CUACTOR_AMPERE_ASM("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(to), "l"(from),
                       "r"(wanted ? bytes : 0));
  }
}

__device__ inline void end_copy_group() {
  CUACTOR_AMPERE_ASM("cp.async.commit_group;" :: : "memory");
}

/// Waits for all but the calling thread's `pending` latest groups.
template <int pending>
__device__ void await_copy_groups() {
  CUACTOR_AMPERE_ASM("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

/// A warp's four matrices of 8 by 8. Each thread gives the address of one row in shared memory.
__device__ inline uint4 load_matrices([[maybe_unused]] unsigned row) {
  uint4 to{};
  CUACTOR_AMPERE_ASM(
      "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(to.x), "=r"(to.y),
      "=r"(to.z), "=r"(to.w) : "r"(row));
  return to;
}

/// A warp's `sums += a b`, for a of 16 by 16 and b of 16 by 8.
template <class T>
__device__ void multiply_matrices(float4& sums, const uint4& a, const uint2& b) {
#define CUACTOR_MMA(type)                                                                          \
  CUACTOR_AMPERE_ASM(                                                                              \
      "mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                       \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" : "+f"(sums.x),       \
      "+f"(sums.y), "+f"(sums.z), "+f"(sums.w) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), \
      "r"(b.y))
  // NOLINTNEXTLINE(bugprone-branch-clone)
  if constexpr (std::is_same_v<T, Half>) {
    CUACTOR_MMA("f16");
  } else {
    CUACTOR_MMA("bf16");
  }
#undef CUACTOR_MMA
}

}  // namespace cuactor::detail

#undef CUACTOR_AMPERE_ASM
