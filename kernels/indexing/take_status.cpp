#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/indexing/jobs.hpp>
#include <cuactor/kernels/indexing/take_status.hpp>

namespace cuactor::detail {

TakeStatusJob TakeStatusJob::of(const Arguments& arguments) {
  const TensorView& status = arguments.tensors[0];
  const TensorView& taken = arguments.tensors[1];
  return {OffsetCalculator<2>({&status, &taken}), static_cast<std::int64_t*>(status.data),
          static_cast<std::int64_t*>(taken.data)};
}

const Kernel take_status_kernel{.mock = {.launch = launch_on_host<job_on_host<TakeStatusJob>>},
                                .cuda = {.launch = CUACTOR_IF_CUDA(take_status_on_cuda)},
                                .name = "take_status"};

}  // namespace cuactor::detail
