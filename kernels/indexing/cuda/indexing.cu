#include <cstdint>
#include <type_traits>

#include <cuactor/kernels/indexing/cuda/jobs.cuh>
#include <cuactor/kernels/indexing/gather.hpp>
#include <cuactor/kernels/indexing/range.hpp>
#include <cuactor/kernels/indexing/take_status.hpp>
#include <cuactor/kernels/indexing/triangle.hpp>

namespace cuactor::detail {
namespace {

/// A small gather is mostly waiting: for its arguments, its index, and its elements. So a thread
/// works out its first step while the kernel before it still runs.
__global__ void gather_chunks(const __grid_constant__ GatherJob job, std::int64_t count) {
  std::int64_t index = grid_index();
  auto step = job.steps.at(index < count ? index : 0);
  follow_earlier_kernels();
  while (index < count) {
    job.take(step);
    index += grid_step();
    step = index < count ? job.steps.at(index) : step;
  }
}

}  // namespace

Result<void> gather_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  run_gather(arguments, [&]<class Job>(const Job& job) {
    if constexpr (std::is_same_v<Job, GatherJob>) {
      launch_kernel(stream, gather_chunks, {.blocks = blocks_for(job.count()), .early = true}, job,
                    job.count());
    } else {
      for_each_on_cuda(stream, job.count(), job);
    }
  });
  return check_launch("the gather kernel");
}

Result<void> take_status_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return job_on_cuda<TakeStatusJob>(stream, arguments, "the kernel that clears a status");
}

Result<void> range_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return job_on_cuda<RangeJob>(stream, arguments, "the range kernel");
}

Result<void> triangle_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return job_on_cuda<TriangleJob>(stream, arguments, "the triangle kernel");
}

}  // namespace cuactor::detail
