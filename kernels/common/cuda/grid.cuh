#pragma once

// The launch shape of kernels that loop over a flat range. Every .cu file includes this, which also
// has its kernels loaded when a device opens.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <cuactor/device/cuda/cuda_stream.hpp>
#include <cuactor/device/cuda/modules.hpp>

namespace cuactor::detail {

static __global__ void module_anchor() {}
static const ModuleRegistration this_module(reinterpret_cast<const void*>(module_anchor));

inline constexpr unsigned block_threads = 256;

/// Enough blocks of `block_threads` for `count` items, capped: such kernels loop by `grid_step`.
inline unsigned blocks_for(std::int64_t count) {
  return static_cast<unsigned>(
      std::clamp<std::int64_t>((count + block_threads - 1) / block_threads, 1, 1 << 20));
}

/// What goes between `<<<` and `>>>`, but for the stream.
struct Grid {
  dim3 blocks;
  dim3 threads = block_threads;
  std::size_t shared_bytes = 0;
  /// Only for a kernel that calls `follow_earlier_kernels`.
  bool early = false;
  /// Blocks that see each other's shared memory. See cluster.cuh.
  unsigned cluster = 1;
};

/// Use this in place of `<<<...>>>`, so that an automatic graph can give the kernel new arguments.
/// The caller checks the launch.
template <class... Parameters>
void launch_kernel(DeviceStream& stream, void (*kernel)(Parameters...), const Grid& grid,
                   const std::type_identity_t<Parameters>&... arguments) {
  const void* addresses[]{static_cast<const void*>(&arguments)...};
  as_cuda(stream).launch_kernel(reinterpret_cast<const void*>(kernel), grid.blocks, grid.threads,
                                grid.shared_bytes, const_cast<void**>(addresses),
                                {grid.early, grid.cluster});
}

/// A kernel that is launched `early` hides its start behind the kernel before it. Every thread must
/// call this before it touches global memory, and no pointer may be `__restrict__`, which lets the
/// compiler move loads above the call.
__device__ inline void follow_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline std::int64_t grid_index() {
  return (static_cast<std::int64_t>(blockIdx.x) * blockDim.x) + threadIdx.x;
}

__device__ inline std::int64_t grid_step() {
  return static_cast<std::int64_t>(gridDim.x) * blockDim.x;
}

}  // namespace cuactor::detail
