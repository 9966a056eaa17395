#pragma once

// A job is a kernel that both backends share. `Job::of(arguments)` makes it, and it is then called
// with each index below `count()`, in any order.

#include <cstdint>

#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

template <class Job>
void run_job_on_host(const Job& job) {
  for (std::int64_t index = 0; index < job.count(); ++index) {
    job(index);
  }
}

/// A `HostFunction`.
template <class Job>
void job_on_host(const Arguments& arguments) {
  run_job_on_host(Job::of(arguments));
}

}  // namespace cuactor::detail
