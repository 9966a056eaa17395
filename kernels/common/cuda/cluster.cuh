#pragma once

// Neighbouring blocks that run at the same time and read each other's shared memory. A cluster of
// more than one needs code for compute capability 9.0: see `loaded_architecture`.

#include <cuactor/kernels/common/cuda/grid.cuh>

namespace cuactor::detail {

/// A barrier for all threads of the cluster.
__device__ inline void meet_cluster([[maybe_unused]] int blocks) {
#if __CUDA_ARCH__ >= 900
  if (blocks > 1) {
    asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
    return;
  }
#endif
  __syncthreads();
}

/// Keeps the block from ending while others still read its memory. Unlike `meet_cluster`, it does
/// not wait for stores to land.
__device__ inline void leave_cluster([[maybe_unused]] int blocks) {
#if __CUDA_ARCH__ >= 900
  if (blocks > 1) {
    asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
  }
#endif
}

/// The same place in the shared memory of the cluster's block number `block`.
template <class T>
__device__ const T* in_block(const T* own, [[maybe_unused]] int block) {
#if __CUDA_ARCH__ >= 900
  return static_cast<const T*>(__cluster_map_shared_rank(own, static_cast<unsigned>(block)));
#else
  return own;
#endif
}

}  // namespace cuactor::detail
