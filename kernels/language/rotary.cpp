#include <cuactor/kernels/common/map.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/indexing/chunks.hpp>
#include <cuactor/kernels/indexing/jobs.hpp>
#include <cuactor/kernels/language/parameters.hpp>
#include <cuactor/kernels/language/rotary.hpp>

namespace cuactor::detail {
namespace {

void rotary_embedding_on_host(const Arguments& arguments) {
  visit_rotary_job<RotaryProblem, RotaryJob>(arguments,
                                             [](const auto& job) { run_job_on_host(job); });
}

}  // namespace

bool has_whole_vectors(const TensorView& tensor) {
  return tensor.rank() > 0 && static_cast<std::size_t>(chunk_length(tensor, tensor.rank() - 1)) *
                                      size_of(tensor.dtype) ==
                                  vector_bytes;
}

RotaryProblem RotaryProblem::of(const Arguments& arguments) {
  const auto given = arguments.parameters<RotaryParameters>();
  const TensorView& x = arguments.tensors[0];
  const TensorView& cos = arguments.tensors[1];
  const TensorView& sin = arguments.tensors[2];
  const TensorView& positions = arguments.tensors[3];
  const TensorView& y = arguments.tensors[4];
  const std::int64_t head_size = x.shape[3];
  const std::int64_t pairs = (given.rotated_size == 0 ? head_size : given.rotated_size) / 2;

  const auto full = static_cast<std::int64_t>(vector_bytes / size_of(x.dtype));
  const bool vectorized = pairs % full == 0 && has_whole_vectors(x) && has_whole_vectors(y) &&
                          has_whole_vectors(cos) && has_whole_vectors(sin);
  const std::int64_t written = x.data == y.data ? 2 * pairs : head_size;
  const Dims shape{x.shape[0], x.shape[1], x.shape[2],
                   divide_up(written, vectorized ? 2 * full : 2)};

  // No layout moves along the last axis, so neighbouring threads get the groups of one head.
  const auto by_head = [&](const TensorView& tensor) {
    return Layout{shape, {tensor.strides[0], tensor.strides[1], tensor.strides[2], 0}};
  };
  const auto by_token = [&](const Layout& tensor) {
    return Layout{shape, {tensor.strides[0], 0, tensor.strides[1], 0}};
  };
  const auto spread = [&](const TensorView& table) {
    return broadcast_layout(table, {shape[0], shape[2], pairs});
  };
  const auto table_rows = [&](const TensorView& table) {
    return Rotation::Table{table.data, spread(table).strides[2],
                           positions.present ? table.strides[0] : 0};
  };
  const Layout none{{0, 0}, {0, 0}};
  const Layout tokens =
      positions.present ? broadcast_layout(positions, {shape[0], shape[2]}) : none;
  const Layout in_y = by_head(y);
  const Layout in_x = by_head(x);
  const Layout in_cos = by_token(positions.present ? none : spread(cos));
  const Layout in_sin = by_token(positions.present ? none : spread(sin));
  const Layout in_positions = by_token(tokens);
  const Layout group = coordinate_along(shape, 3);
  return {.groups = OffsetCalculator<6>({&in_y, &in_x, &in_cos, &in_sin, &in_positions, &group}),
          .tokens = OffsetCalculator<1>({&tokens}),
          .x = {x.data, x.strides[3]},
          .y = {y.data, y.strides[3]},
          .rotation = {.cos = table_rows(cos),
                       .sin = table_rows(sin),
                       .positions = positions.present ? cos.shape[0] : 1,
                       .head_size = head_size,
                       .pairs = pairs,
                       .interleaved = given.interleaved != 0,
                       .f32_tables = cos.dtype == DType::f32},
          .positions = IndexReader(positions),
          .status = StatusWriter(arguments.tensors[5]),
          .vectorized = vectorized};
}

const Kernel rotary_embedding_kernel{.mock = {.launch = launch_on_host<rotary_embedding_on_host>},
                                     .cuda = {.launch = CUACTOR_IF_CUDA(rotary_embedding_on_cuda)},
                                     .name = "rotary_embedding"};

}  // namespace cuactor::detail
