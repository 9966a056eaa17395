// Divides a reduction among threads and pieces. The kernels are in reduce_pass.cuh,
// sum_pass.cuh, extreme_pass.cuh and column_sums.cuh.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/core/workspace.hpp>
#include <cuactor/kernels/reduction/cuda/column_sums.cuh>
#include <cuactor/kernels/reduction/cuda/extreme_pass.cuh>
#include <cuactor/kernels/reduction/cuda/reduce_pass.cuh>
#include <cuactor/kernels/reduction/cuda/sum_pass.cuh>

namespace cuactor::detail {
namespace {

constexpr int reduce_width = 4;
constexpr std::int64_t reduce_threads_wanted = 1 << 18;
/// More would leave the GPU's last blocks running alone, and a second sweep out of the cache.
constexpr std::int64_t most_items_per_thread = 32;

/// Only these have vectorized kernels.
bool is_reduced_in_float(DType dtype) {
  return dtypes::floating.contains(dtype) && dtype != DType::f64;
}

/// Whether x divides into aligned vectors of `width` along its contiguous runs of `row` elements.
bool has_vector_rows(const TensorView& x, std::int64_t row, int width) {
  std::int64_t within_row = 1;
  bool aligned = row % width == 0 && x.alignment() >= width * size_of(x.dtype);
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (x.strides[axis] < row) {
      within_row *= x.shape[axis];
    } else if (x.shape[axis] > 1 && x.strides[axis] % width != 0) {
      aligned = false;
    }
  }
  return aligned && within_row == row;
}

/// Whether `run_sum_pass` has the pass's formula and dtype.
bool is_plain_sum(const ReducePass& pass) {
  using Finish = ReduceFormula::Finish;
  const ReduceFormula& formula = pass.formula;
  return is_reduced_in_float(pass.x_dtype) &&
         formula.first.transform == ReduceSweep::Transform::none &&
         formula.first.combine == ReduceSweep::Combine::add &&
         (formula.finish == Finish::none || formula.finish == Finish::mean);
}

/// Likewise for `run_extreme_pass`.
bool is_plain_extreme(const ReducePass& pass) {
  using Combine = ReduceSweep::Combine;
  using Finish = ReduceFormula::Finish;
  const ReduceFormula& formula = pass.formula;
  return is_reduced_in_float(pass.x_dtype) &&
         (formula.first.combine == Combine::min || formula.first.combine == Combine::max) &&
         (formula.finish == Finish::none || formula.finish == Finish::index);
}

/// The threads of one job. Across outputs, `row_sets` sets lie side by side in x.
unsigned reduce_group_size(const ReducePass& pass, std::int64_t row_sets) {
  constexpr std::size_t cache_line = 128;
  constexpr std::size_t sector = 32;
  constexpr std::int64_t least_items_each = 4;
  const std::size_t item_bytes = static_cast<std::size_t>(pass.width) * size_of(pass.x_dtype);
  // A block keeps enough jobs for its loads to fill cache lines. A small reduction settles for
  // sectors, since more threads for each job spare it a second pass.
  const bool is_small = pass.sets <= 512 && pass.items <= 2048;
  const std::size_t run_bytes = is_small ? sector : cache_line;
  unsigned jobs = 1;
  while (pass.across && jobs < warp_threads && jobs < row_sets && jobs * item_bytes < run_bytes) {
    jobs *= 2;
  }
  unsigned size = 1;
  while (size * jobs < block_threads && 2 * least_items_each * size <= pass.items &&
         (pass.sets < reduce_threads_wanted / size || pass.items > most_items_per_thread * size ||
          (!pass.across && size < warp_threads))) {
    size *= 2;
  }
  return size;
}

/// The items of a piece: all, unless they would keep their threads busy for long.
std::int64_t reduce_piece_items(const ReducePass& pass, unsigned size) {
  constexpr std::int64_t most_partials = 1 << 22;
  // A `float` must hold a position within its piece.
  constexpr std::int64_t most_terms = 1 << 24;
  const bool few_threads = pass.sets < reduce_threads_wanted / 8 / size;
  if (pass.items <= size * most_items_per_thread / (few_threads ? 2 : 1)) {
    return pass.items;
  }
  const std::int64_t batch = reduce_batch(pass.width);
  const std::int64_t each = std::clamp(
      pass.sets * pass.items / reduce_threads_wanted / batch * batch, batch, most_items_per_thread);
  const std::int64_t most_pieces =
      std::max<std::int64_t>(most_partials / pass.axes.starts.count(), 1);
  return std::clamp(divide_up(pass.items, most_pieces), size * each, most_terms / pass.width);
}

/// Fills in how the pass is divided. `row` outputs lie side by side in its x.
void divide_reduce_pass(ReducePass& pass, std::int64_t row) {
  pass.sets = pass.axes.starts.count() / (pass.across ? pass.width : 1);
  pass.items = pass.axes.terms.count() / (pass.across ? 1 : pass.width);
  const unsigned size = reduce_group_size(pass, row / pass.width);
  pass.piece_items = pass.reads_partials ? pass.items : reduce_piece_items(pass, size);
  pass.pieces = pass.items == 0 ? 1 : divide_up(pass.items, pass.piece_items);
  pass.grouping = {pass.sets * pass.pieces, size, block_threads / size, pass.across};
}

ReducePass pass_over_x(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const ReducedAxes axes = ReducedAxes::of(arguments);
  const std::int64_t output_stride = axes.starts.row_strides()[0];
  const std::int64_t term_stride = axes.terms.row_strides()[0];
  ReducePass pass{
      .axes = axes,
      .formula = ReduceFormula::of(arguments, axes.terms.count()),
      .across = axes.starts.count() > 1 && (axes.terms.count() < 2 || output_stride < term_stride),
      .x_dtype = x.dtype};
  if (is_reduced_in_float(x.dtype) && x.count() > 0 &&
      (pass.across ? output_stride : term_stride) == 1) {
    const std::int64_t row = pass.across ? axes.starts.row_length() : axes.terms.row_length();
    const auto pack = static_cast<int>(vector_bytes / size_of(x.dtype));
    if ((is_plain_sum(pass) || is_plain_extreme(pass)) && has_vector_rows(x, row, pack)) {
      pass.width = pack;
    } else if (has_vector_rows(x, row, reduce_width)) {
      pass.width = reduce_width;
    }
  }
  divide_reduce_pass(pass, axes.starts.row_length());
  return pass;
}

ReducePass pass_over_partials(const ReducePass& first) {
  const std::int64_t outputs = first.axes.starts.count();
  const Layout pieces{{first.pieces}, {outputs}};
  ReducePass pass{
      .axes = {first.axes.starts, OffsetCalculator<1>({&pieces})},
      .formula = first.formula.for_partials(),
      .across = outputs > 1,
      .reads_partials = true,
      .x_dtype = visit_compute_type(first.x_dtype, [&]<class T>() { return dtype_of<T>; })};
  divide_reduce_pass(pass, outputs);
  return pass;
}

using ReduceKernel = void (*)(ReducePass);

/// The kernel made for the pass's formula, dtype and width. Null if there is none.
template <class T>
ReduceKernel special_reduce_kernel_of(const ReducePass& pass) {
  if (pass.width != full_width<T>) {
    return pass.width == 1 && is_plain_sum(pass) ? run_sum_pass<T, 1> : nullptr;
  }
  if (is_plain_extreme(pass)) {
    return pass.formula.finish == ReduceFormula::Finish::index
               ? run_extreme_pass<T, LargestPosition>
               : run_extreme_pass<T, LargestValue>;
  }
  return is_plain_sum(pass) ? run_sum_pass<T, full_width<T>> : nullptr;
}

ReduceKernel reduce_kernel_of(const ReducePass& pass) {
  if (is_reduced_in_float(pass.x_dtype)) {
    const auto special = pass.x_dtype == DType::f32   ? special_reduce_kernel_of<float>
                         : pass.x_dtype == DType::f16 ? special_reduce_kernel_of<Half>
                                                      : special_reduce_kernel_of<BFloat16>;
    if (const ReduceKernel kernel = special(pass)) {
      return kernel;
    }
  }
  if (pass.width > 1) {
    return run_reduce_pass<float, reduce_width>;
  }
  return visit_compute_type(pass.x_dtype, [&]<class Real>() { return &run_reduce_pass<Real, 1>; });
}

void launch_reduce_pass(DeviceStream& stream, const ReducePass& pass) {
  launch_kernel(stream, reduce_kernel_of(pass), {.blocks = pass.grouping.blocks(), .early = true},
                pass);
}

ReduceOutput reduce_output_of(const Arguments& arguments) {
  return {arguments.tensors[1].data, arguments.tensors[1].dtype,
          arguments.parameters<ReduceParameters>().blend};
}

class ColumnSumsPlan final : public Plan {
 public:
  explicit ColumnSumsPlan(const ColumnSums& sums) : sums_(sums) {}

  [[nodiscard]] std::string route() const override { return "own kernel"; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* /*workspace*/) override {
    const TensorView& x = arguments.tensors[0];
    visit_floating(x.dtype, [&]<class T>() {
      if constexpr (!std::is_same_v<T, double>) {
        launch_kernel(stream, sum_columns<T>, sums_.grid, static_cast<const T*>(x.data),
                      reduce_output_of(arguments), sums_.shape);
      }
    });
    return check_launch("the kernel of column sums");
  }

 private:
  ColumnSums sums_;
};

class ReducePlan final : public Plan {
 public:
  explicit ReducePlan(const ReducePass& first) : first_(first) {
    if (first_.pieces > 1) {
      second_ = pass_over_partials(first_);
      first_.formula = first_.formula.for_pieces();
      const auto partials = static_cast<std::size_t>(first_.pieces * first_.axes.starts.count());
      value_bytes_ = aligned_size(partials * size_of(second_->x_dtype));
      if (first_.formula.finish == ReduceFormula::Finish::index) {
        index_bytes_ = partials * sizeof(std::int64_t);
      }
    }
  }

  [[nodiscard]] std::string route() const override {
    return second_ ? "own kernel, in two passes" : "own kernel";
  }
  [[nodiscard]] std::size_t workspace_bytes() const override { return value_bytes_ + index_bytes_; }

  Result<void> run(DeviceStream& stream, const Arguments& arguments, void* workspace) override {
    ReducePass pass = first_;
    pass.x = arguments.tensors[0].data;
    if (second_) {
      auto* indices = static_cast<std::int64_t*>(after(workspace, value_bytes_));
      pass.y = {workspace, second_->x_dtype};
      pass.partial_indices = indices;
      launch_reduce_pass(stream, pass);
      pass = *second_;
      pass.x = workspace;
      pass.partial_indices = indices;
    }
    pass.y = reduce_output_of(arguments);
    launch_reduce_pass(stream, pass);
    return check_launch("the reduction kernel");
  }

 private:
  ReducePass first_;
  std::optional<ReducePass> second_;
  std::size_t value_bytes_ = 0;
  std::size_t index_bytes_ = 0;
};

}  // namespace

Result<std::unique_ptr<Plan>> build_reduce_on_cuda(Context& /*context*/,
                                                   const Arguments& arguments) {
  const ReducePass pass = pass_over_x(arguments);
  if (pass.across && is_plain_sum(pass) && pass.width * size_of(pass.x_dtype) == vector_bytes) {
    if (const std::optional<ColumnSums> sums = ColumnSums::of(pass)) {
      return std::make_unique<ColumnSumsPlan>(*sums);
    }
  }
  return std::make_unique<ReducePlan>(pass);
}

}  // namespace cuactor::detail
