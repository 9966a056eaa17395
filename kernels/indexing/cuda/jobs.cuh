#pragma once

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Enqueues a job, as ../jobs.hpp describes it. `what` names it in an error.
template <class Job>
Result<void> job_on_cuda(DeviceStream& stream, const Arguments& arguments, const char* what) {
  const Job job = Job::of(arguments);
  for_each_on_cuda(stream, job.count(), job);
  return check_launch(what);
}

}  // namespace cuactor::detail
