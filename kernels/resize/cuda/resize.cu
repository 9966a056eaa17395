#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/resize/choose_job.hpp>
#include <cuactor/kernels/resize/resize.hpp>

namespace cuactor::detail {

Result<void> resize_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  run_resize(arguments,
             [&](std::int64_t count, const auto& job) { for_each_on_cuda(stream, count, job); });
  return check_launch("the resizing kernel");
}

}  // namespace cuactor::detail
