#include <algorithm>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/indexing/jobs.hpp>
#include <cuactor/kernels/language/cache.hpp>
#include <cuactor/kernels/language/parameters.hpp>

namespace cuactor::detail {

AppendToCacheJob AppendToCacheJob::of(const Arguments& arguments) {
  const auto given = arguments.parameters<AppendToCacheParameters>();
  const TensorView& x = arguments.tensors[0];
  const TensorView& cache = arguments.tensors[1];
  const TensorView& positions = arguments.tensors[2];
  const TensorView& lengths = arguments.tensors[3];
  const auto axis =
      static_cast<std::size_t>(given.axis + (given.axis < 0 ? std::ssize(x.shape) : 0));

  // A chunk stays within one token of one row.
  std::size_t chunk_axis = 0;
  std::int64_t length = 1;
  for (std::size_t other = 1; other < x.rank(); ++other) {
    const std::int64_t longest = std::min(chunk_length(x, other), chunk_length(cache, other));
    if (other != axis && longest > length) {
      chunk_axis = other;
      length = longest;
    }
  }
  Layout from = x.layout();
  Layout to{x.shape, cache.strides};
  to.strides[axis] = 0;
  step_by_chunks(from, chunk_axis, length);
  step_by_chunks(to, chunk_axis, length);
  const Layout row = coordinate_along(from.shape, 0);
  const Layout token = coordinate_along(from.shape, axis);

  const auto row_stride = [](const TensorView& one_each) {
    return one_each.count() > 1 ? one_each.strides[0] : 0;
  };
  return {.steps = OffsetCalculator<4>({&from, &to, &row, &token}),
          .mover = ChunkMover(cache, x),
          .chunks = {static_cast<int>(length)},
          .circular = given.circular != 0,
          .rows = x.shape[0],
          .tokens = x.shape[axis],
          .capacity = cache.shape[axis],
          .token_stride = cache.strides[axis],
          .positions = IndexReader(positions),
          .position_stride = row_stride(positions),
          .lengths = IndexReader(lengths),
          .length_stride = row_stride(lengths),
          .status = StatusWriter(arguments.tensors[4])};
}

const Kernel append_to_cache_kernel{
    .mock = {.launch = launch_on_host<job_on_host<AppendToCacheJob>>},
    .cuda = {.launch = CUACTOR_IF_CUDA(append_to_cache_on_cuda)},
    .name = "append_to_cache"};

}  // namespace cuactor::detail
