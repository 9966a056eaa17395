#pragma once

#include <algorithm>
#include <cstdint>

#include <cuactor/kernels/common/cuda/grid.cuh>

namespace cuactor::detail {

template <class Job>
__global__ void run_each_index(const __grid_constant__ Job job, std::int64_t count) {
  follow_earlier_kernels();
  if (const std::int64_t index = grid_index(); index < count) {
    job(index);
  }
}

/// Enqueues `job(index)` for each index below `count`, in any order. The mock's version of such a
/// kernel is a loop over the same job. The launch is `early`, so the job may have no `__restrict__`
/// pointer. The caller checks the launch.
template <class Job>
void for_each_on_cuda(DeviceStream& stream, std::int64_t count, const Job& job) {
  // A grid holds 2³⁹ threads, and the launch of a larger one fails.
  const auto blocks = static_cast<unsigned>(
      std::clamp<std::int64_t>((count + block_threads - 1) / block_threads, 1, UINT32_MAX));
  launch_kernel(stream, run_each_index<Job>, {.blocks = blocks, .early = true}, job, count);
}

}  // namespace cuactor::detail
