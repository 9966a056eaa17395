#include <cuactor/kernels/indexing/cuda/jobs.cuh>
#include <cuactor/kernels/indexing/gather.hpp>
#include <cuactor/kernels/indexing/range.hpp>
#include <cuactor/kernels/indexing/take_status.hpp>
#include <cuactor/kernels/indexing/triangle.hpp>

namespace cuactor::detail {

Result<void> gather_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  run_gather(arguments, [&](const auto& job) { for_each_on_cuda(stream, job.count(), job); });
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
