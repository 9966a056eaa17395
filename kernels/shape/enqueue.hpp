#pragma once

#include <cstdint>

#include <cuactor/device/mock/mock_stream.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail::rearrange {

/// Defined for each `Remap` and `CopyBatch`.
template <class Job>
Result<void> enqueue_on_cuda(DeviceStream& stream, const Job& job);

/// Enqueues `job(item)` for each of its `count()` items, on either backend.
template <class Job>
Result<void> enqueue_items(DeviceStream& stream, const Job& job) {
#if CUACTOR_WITH_CUDA
  if (stream.backend() == Backend::cuda) {
    return enqueue_on_cuda(stream, job);
  }
#endif
  return as_mock(stream).enqueue([job] {
    // The compiler knows that no store changes a local copy, and so need not read it again.
    const Job local = job;
    for (std::int64_t item = 0; item < local.count(); ++item) {
      local(item);
    }
  });
}

}  // namespace cuactor::detail::rearrange
