#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/general_pooling/general_pooling.hpp>

namespace cuactor::detail {

Result<void> general_pool_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  for_each_on_cuda(stream, arguments.tensors[1].count(), GeneralPool(arguments));
  return check_launch("the general pooling kernel");
}

Result<void> general_pool_backward_on_cuda(DeviceStream& stream, const Arguments& arguments,
                                           std::int64_t* winners) {
  run_general_pool_backward(arguments, winners, [&](std::int64_t count, const auto& job) {
    for_each_on_cuda(stream, count, job);
  });
  return check_launch("dilated pooling's backward kernels");
}

}  // namespace cuactor::detail
