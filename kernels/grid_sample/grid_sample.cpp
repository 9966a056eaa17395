#include <cuactor/kernels/common/host_loop.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/grid_sample/grid_sample.hpp>
#include <cuactor/kernels/grid_sample/sample_grid.hpp>

namespace cuactor::detail {
namespace {

void grid_sample_on_host(const Arguments& arguments) {
  run_grid_sample(arguments, HostLoop{});
}

}  // namespace

GridSampling GridSampling::of(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& grid = arguments.tensors[1];
  const TensorView& y = arguments.tensors[2];
  const std::size_t last = x.rank() - 1;
  const std::int64_t jobs_per_point = divide_up(x.shape[1], channels_together);

  Layout in_y = y.layout();
  in_y.shape[1] = jobs_per_point;
  const Layout still{.shape = in_y.shape, .strides = Dims::filled(x.rank(), 0)};
  Layout in_x = still;
  Layout in_grid = still;
  Layout channel = still;
  in_x.strides[0] = x.strides[0];
  in_x.strides[1] = x.strides[1];
  in_grid.strides[0] = grid.strides[0];
  channel.strides[1] = 1;
  std::array<GridAxis, max_spatial_rank> axes{};
  for (std::size_t axis = 2; axis <= last; ++axis) {
    in_grid.strides[axis] = grid.strides[axis - 1];
    axes[last - axis] = {x.shape[axis], x.strides[axis]};
  }
  return {.jobs = OffsetCalculator<4>({&in_y, &in_x, &in_grid, &channel}),
          .axes = axes,
          .rank = static_cast<int>(last - 1),
          .coordinate_stride = grid.strides[last],
          .channels = x.shape[1],
          .jobs_per_point = jobs_per_point,
          .x_step = jobs_per_point * x.strides[1],
          .y_step = jobs_per_point * y.strides[1],
          .given = arguments.parameters<GridSampleParameters>()};
}

const Kernel grid_sample_kernel{.mock = {.launch = launch_on_host<grid_sample_on_host>},
                                .cuda = {.launch = CUACTOR_IF_CUDA(grid_sample_on_cuda)},
                                .name = "grid_sample"};

}  // namespace cuactor::detail
