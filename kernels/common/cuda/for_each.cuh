#pragma once

#include <cstdint>

#include <cuactor/kernels/common/cuda/grid.cuh>

namespace cuactor::detail {

template <class Job>
__global__ void run_each_index(const __grid_constant__ Job job, std::int64_t count) {
  follow_earlier_kernels();
  for (std::int64_t index = grid_index(); index < count; index += grid_step()) {
    job(index);
  }
}

/// Enqueues `job(index)` for each index below `count`, in any order. The mock's version of such a
/// kernel is a loop over the same job. The launch is `early`, so the job may have no `__restrict__`
/// pointer. The caller checks the launch.
template <class Job>
void for_each_on_cuda(DeviceStream& stream, std::int64_t count, const Job& job) {
  launch_kernel(stream, run_each_index<Job>, {.blocks = blocks_for(count), .early = true}, job,
                count);
}

}  // namespace cuactor::detail
