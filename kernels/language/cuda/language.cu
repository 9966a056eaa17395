#include <cuactor/kernels/indexing/cuda/jobs.cuh>
#include <cuactor/kernels/language/cache.hpp>
#include <cuactor/kernels/language/rotary.hpp>
#include <cuactor/kernels/language/rotate_and_cache.hpp>

namespace cuactor::detail {

Result<void> rotary_embedding_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  visit_rotary_job<RotaryProblem, RotaryJob>(
      arguments, [&](const auto& job) { for_each_on_cuda(stream, job.count(), job); });
  return check_launch("the rotary embedding's kernel");
}

Result<void> rotate_and_cache_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  visit_rotary_job<RotateAndCacheProblem, RotateAndCacheJob>(
      arguments, [&](const auto& job) { for_each_on_cuda(stream, job.count(), job); });
  return check_launch("the kernel that rotates and caches");
}

Result<void> append_to_cache_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return job_on_cuda<AppendToCacheJob>(stream, arguments, "the kernel that appends to a cache");
}

}  // namespace cuactor::detail
