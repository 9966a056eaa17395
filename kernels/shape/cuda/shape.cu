#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/shape/copy_batch.hpp>
#include <cuactor/kernels/shape/enqueue.hpp>
#include <cuactor/kernels/shape/remap.hpp>

namespace cuactor::detail::rearrange {

template <class Job>
Result<void> enqueue_on_cuda(DeviceStream& stream, const Job& job) {
  for_each_on_cuda(stream, job.count(), job);
  return check_launch("a shape operation's kernel");
}

template Result<void> enqueue_on_cuda(DeviceStream&, const Remap<std::uint8_t>&);
template Result<void> enqueue_on_cuda(DeviceStream&, const Remap<std::uint16_t>&);
template Result<void> enqueue_on_cuda(DeviceStream&, const Remap<std::uint32_t>&);
template Result<void> enqueue_on_cuda(DeviceStream&, const Remap<std::uint64_t>&);
template Result<void> enqueue_on_cuda(DeviceStream&, const Remap<WidestUnit>&);
template Result<void> enqueue_on_cuda(DeviceStream&, const SmallCopyBatch&);
template Result<void> enqueue_on_cuda(DeviceStream&, const LargeCopyBatch&);

}  // namespace cuactor::detail::rearrange
