#include <algorithm>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/indexing/jobs.hpp>
#include <cuactor/kernels/indexing/parameters.hpp>
#include <cuactor/kernels/indexing/triangle.hpp>

namespace cuactor::detail {

TriangleJob TriangleJob::of(const Arguments& arguments) {
  const auto given = arguments.parameters<TriangleParameters>();
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[1];
  const std::size_t columns = x.rank() - 1;
  const std::int64_t length = std::min(chunk_length(x, columns), chunk_length(y, columns));
  Layout to = y.layout();
  Layout from = x.layout();
  Layout diagonals = coordinate_along(x.shape, columns);
  diagonals.strides[columns - 1] = -1;
  for (Layout* layout : {&to, &from, &diagonals}) {
    step_by_chunks(*layout, columns, length);
  }
  return {OffsetCalculator<3>({&to, &from, &diagonals}), ChunkMover(y, x, given.fill),
          static_cast<int>(length), given.upper != 0, given.diagonal};
}

const Kernel triangle_kernel{.mock = {.launch = launch_on_host<job_on_host<TriangleJob>>},
                             .cuda = {.launch = CUACTOR_IF_CUDA(triangle_on_cuda)},
                             .name = "triangle"};

}  // namespace cuactor::detail
