#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/for_each.cuh>
#include <cuactor/kernels/grid_sample/grid_sample.hpp>
#include <cuactor/kernels/grid_sample/sample_grid.hpp>

namespace cuactor::detail {

Result<void> grid_sample_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  run_grid_sample(arguments, [&](std::int64_t count, const auto& job) {
    for_each_on_cuda(stream, count, job);
  });
  return check_launch("the grid sampling kernel");
}

}  // namespace cuactor::detail
