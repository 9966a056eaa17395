#include <cuactor/base/status.hpp>
#include <cuactor/kernels/grid_sample/grid_sample.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/ops/vision/grid_sample.hpp>
#include <cuactor/messages/ops/vision/modes.hpp>
#include <cuactor/messages/ops/window.hpp>

namespace cuactor::detail {
namespace {

Result<Dims> check_grid_sample_inputs(const Dims& x, const Dims& grid) {
  CUACTOR_TRY(check_spatial_rank(x));
  const std::int64_t rank = std::ssize(x) - 2;
  if (grid.size() != x.size() || grid[0] != x[0] || grid[grid.size() - 1] != rank) {
    return invalid("grid has shape {}, but x has {}, so it must be [{}, ..., {}] with {} axes",
                   grid, x, x[0], rank, x.size());
  }
  Dims y = x;
  for (std::size_t axis = 2; axis < x.size(); ++axis) {
    if (x[axis] == 0) {
      return invalid("x has shape {}, but its spatial axes must not be empty", x);
    }
    y[axis] = grid[axis - 1];
  }
  return y;
}

Result<void> check_grid_sample(const Arguments& arguments) {
  const auto given = arguments.parameters<GridSampleParameters>();
  CUACTOR_TRY(check_mode_up_to(Interpolation::cubic, "Interpolation", "interpolation",
                               given.interpolation));
  CUACTOR_TRY(check_mode_up_to(GridPadding::reflection, "GridPadding", "padding", given.padding));
  const Result<Dims> y =
      check_grid_sample_inputs(arguments.tensors[0].shape, arguments.tensors[1].shape);
  CUACTOR_TRY(y);
  return check_shape_is("y", arguments.tensors[2].shape, *y);
}

}  // namespace

const RequestKind grid_sample_kind{
    .name = "GridSample", .check = check_grid_sample, .kernel = &grid_sample_kernel};

Result<Dims> grid_sampled_shape(const TensorRef& x, const TensorRef& grid) {
  return output_shape_of(grid_sample_kind, {{"x", x}, {"grid", grid}}, [&] {
    return check_grid_sample_inputs(x.layout.shape, grid.layout.shape);
  });
}

}  // namespace cuactor::detail
