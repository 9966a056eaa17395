#include <cuactor/kernels/indexing/cuda/jobs.cuh>
#include <cuactor/kernels/language/cache.hpp>
#include <cuactor/kernels/language/rotary.hpp>

namespace cuactor::detail {

Result<void> rotary_embedding_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  visit_rotary_job(arguments, [&](const auto& job) { for_each_on_cuda(stream, job.count(), job); });
  return check_launch("the rotary embedding's kernel");
}

Result<void> append_to_cache_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return job_on_cuda<AppendToCacheJob>(stream, arguments, "the kernel that appends to a cache");
}

}  // namespace cuactor::detail
