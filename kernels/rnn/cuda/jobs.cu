#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/rnn/jobs.hpp>

namespace cuactor::detail::rnn {
namespace {

template <class T, class Job>
__global__ void run_items(const __grid_constant__ Job job) {
  follow_earlier_kernels();
  for (std::int64_t index = grid_index(); index < job.count(); index += grid_step()) {
    job.template apply<T>(index);
  }
}

}  // namespace

template <class Job>
Result<void> run_on_cuda(DeviceStream& stream, DType dtype, const Job& job) {
  visit_floating(dtype, [&]<class T>() {
    launch_kernel(stream, run_items<T, Job>, {.blocks = blocks_for(job.count()), .early = true},
                  job);
  });
  return check_launch("an RNN's kernel");
}

template Result<void> run_on_cuda(DeviceStream&, DType, const CopyWithoutPadding&);
template Result<void> run_on_cuda(DeviceStream&, DType, const ForwardStep&);
template Result<void> run_on_cuda(DeviceStream&, DType, const ResetStep&);
template Result<void> run_on_cuda(DeviceStream&, DType, const BackwardStep&);

}  // namespace cuactor::detail::rnn
