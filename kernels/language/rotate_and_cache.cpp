#include <algorithm>
#include <span>

#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/indexing/jobs.hpp>
#include <cuactor/kernels/language/parameters.hpp>
#include <cuactor/kernels/language/rotate_and_cache.hpp>

namespace cuactor::detail {
namespace {

void rotate_and_cache_on_host(const Arguments& arguments) {
  visit_rotary_job<RotateAndCacheProblem, RotateAndCacheJob>(
      arguments, [](const auto& job) { run_job_on_host(job); });
}

}  // namespace

RotateAndCacheProblem RotateAndCacheProblem::of(const Arguments& arguments) {
  const std::span<const TensorView> tensors = arguments.tensors;
  const TensorView& q = tensors[0];
  const TensorView& cos = tensors[6];
  const TensorView& positions = tensors[8];
  const std::int64_t query_heads = q.shape[1];
  const std::int64_t key_heads = tensors[1].shape[1];
  const std::int64_t pairs = cos.shape[1];

  const auto full = static_cast<std::int64_t>(vector_bytes / size_of(q.dtype));
  const bool vectorized =
      pairs % full == 0 && std::ranges::all_of(tensors.first(8), has_whole_vectors);
  const std::int64_t head_groups = divide_up(q.shape[3], vectorized ? 2 * full : 2);
  const std::int64_t all_heads = query_heads + (2 * key_heads);
  const std::int64_t total = q.shape[0] * q.shape[2] * all_heads * head_groups;

  const auto divisor = [&](std::int64_t size) { return total > 0 ? Divisor(size) : Divisor(); };
  const auto heads_of = [](const TensorView& tensor) {
    const Dims& strides = tensor.strides;
    return Heads{tensor.data, {strides[0], strides[1], strides[2], strides[3]}};
  };
  const auto part = [&](PartName name, std::int64_t first_head) {
    return Part{heads_of(tensors[name]), heads_of(tensors[3 + name]),
                static_cast<std::uint32_t>(first_head)};
  };
  const auto table = [](const TensorView& tensor) {
    return Rotation::Table{tensor.data, tensor.strides[1], tensor.strides[0]};
  };
  return {
      .total_groups = total,
      .groups = divisor(head_groups),
      .heads = divisor(all_heads),
      .tokens = divisor(q.shape[2]),
      .parts = {part(queries, 0), part(keys, query_heads), part(values, query_heads + key_heads)},
      .rotation = {.cos = table(cos),
                   .sin = table(tensors[7]),
                   .positions = cos.shape[0],
                   .head_size = q.shape[3],
                   .pairs = pairs,
                   .interleaved = arguments.parameters<RotaryParameters>().interleaved != 0,
                   .f32_tables = cos.dtype == DType::f32},
      .positions = IndexReader(positions),
      .position_stride = positions.count() > 1 ? positions.strides[0] : 0,
      .limit = std::min(cos.shape[0], tensors[4].shape[2]),
      .status = StatusWriter(tensors[9]),
      .vectorized = vectorized};
}

const Kernel rotate_and_cache_kernel{.mock = {.launch = launch_on_host<rotate_and_cache_on_host>},
                                     .cuda = {.launch = CUACTOR_IF_CUDA(rotate_and_cache_on_cuda)},
                                     .name = "rotate_and_cache"};

}  // namespace cuactor::detail
