#include <algorithm>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/softmax/rows.hpp>
#include <cuactor/kernels/softmax/softmax.hpp>
#include <cuactor/kernels/team.cuh>

namespace cuactor::detail {
namespace {

template <class Pass, class T, int width>
__global__ void __launch_bounds__(max_block_threads)
    softmax_rows(const __grid_constant__ SoftmaxRows rows, Teams teams) {
  Team::for_each_job(teams, [&](std::int64_t row, const Team& team) {
    Pass::template run<Accumulator<T>>(SoftmaxRow<T, width>(rows, rows.starts.at(row)), team);
  });
}

template <class Pass>
Result<void> softmax_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  const SoftmaxRows rows = SoftmaxRows::of(arguments);
  const bool in_lanes = std::ranges::all_of(
      arguments.tensors, [&](const TensorView& tensor) { return lanes_axis(tensor) == rows.axis; });
  visit_floating(arguments.tensors[0].dtype, [&]<class T>() {
    const int width = in_lanes ? full_width<T> : 1;
    const Teams teams = Teams::of({.jobs = rows.starts.count(),
                                   .job_distance = rows.starts.row_strides()[1],
                                   .items = rows.length / width,
                                   .item_distance = rows.strides[1] * width});
    const auto kernel = in_lanes ? softmax_rows<Pass, T, full_width<T>> : softmax_rows<Pass, T, 1>;
    launch_kernel(stream, kernel, {teams.blocks(), teams.threads()}, rows, teams);
  });
  return check_launch("the softmax kernel");
}

}  // namespace

Result<void> softmax_forward_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return softmax_on_cuda<ForwardSoftmax>(stream, arguments);
}

Result<void> softmax_backward_on_cuda(DeviceStream& stream, const Arguments& arguments) {
  return softmax_on_cuda<BackwardSoftmax>(stream, arguments);
}

}  // namespace cuactor::detail
