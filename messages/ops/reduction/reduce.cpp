#include <algorithm>
#include <array>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<Dims> shape_after_reduction(const Dims& x, const ReduceParameters& given) {
  const auto rank = std::max<std::int64_t>(std::ssize(x), 1);
  std::array<bool, max_rank> named{};
  for (const std::int64_t axis : given.axes) {
    if (axis < -rank || axis >= rank) {
      return invalid("axes is {}, but x has shape {}, so each must be from {} to {}", given.axes, x,
                     -rank, rank - 1);
    }
    const auto from_start = static_cast<std::size_t>((axis + rank) % rank);
    if (std::exchange(named[from_start], true)) {
      return invalid("axes is {}, which names axis {} twice", given.axes, from_start);
    }
  }
  Dims y;
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    if (!is_summed(given.axes, axis, x.size())) {
      y.push_back(x[axis]);
    } else if (given.keep_axes != 0) {
      y.push_back(1);
    }
  }
  return y;
}

struct ReduceOpRow {
  const char* name;
  DTypeSet accepts;
};

/// In the order of `ReduceOp`.
constexpr std::array<ReduceOpRow, 10> reduce_op_rows{{{"sum", dtypes::number},
                                                      {"mean", dtypes::number},
                                                      {"min", dtypes::all},
                                                      {"max", dtypes::all},
                                                      {"product", dtypes::number},
                                                      {"l1", dtypes::number},
                                                      {"l2", dtypes::number},
                                                      {"sum_of_squares", dtypes::number},
                                                      {"log_sum_exp", dtypes::floating},
                                                      {"log_sum", dtypes::floating}}};

Result<void> check_reduce(const Arguments& arguments) {
  const auto given = arguments.parameters<ReduceParameters>();
  const TensorView& x = arguments.tensors[0];
  if (static_cast<std::size_t>(given.op) >= reduce_op_rows.size()) {
    return invalid("op is {}, which is no ReduceOp", static_cast<std::int64_t>(given.op));
  }
  const ReduceOpRow& op = reduce_op_rows[static_cast<std::size_t>(given.op)];
  if (!op.accepts.contains(x.dtype)) {
    return invalid("x holds {}, but op is {}, which takes {}", to_string(x.dtype), op.name,
                   op.accepts.names());
  }
  const Result<Dims> wanted = shape_after_reduction(x.shape, given);
  CUACTOR_TRY(wanted);
  if (const Dims& y = arguments.tensors[1].shape; y != *wanted) {
    return invalid("y has shape {}, but the {} of {} has {} (axes = {}, keep_axes = {})", y,
                   op.name, x.shape, *wanted, given.axes, given.keep_axes != 0);
  }
  return {};
}

}  // namespace

const RequestKind reduce_kind{
    .name = "Reduce", .check = check_reduce, .kernel = &reduce_kernel, .accepts = dtypes::all};
const RequestKind reduce_sum_kind{.name = "ReduceSum",
                                  .check = check_reduce,
                                  .kernel = &reduce_kernel,
                                  .accepts = dtypes::number};

Result<Dims> reduced_shape(const TensorRef& x, const ReduceParameters& parameters,
                           const RequestKind& kind) {
  return output_shape_of(kind, {{"x", x}},
                         [&] { return shape_after_reduction(x.layout.shape, parameters); });
}

}  // namespace cuactor::detail
