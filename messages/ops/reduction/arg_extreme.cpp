#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/line_starts.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>
#include <cuactor/messages/ops/reduction/arg_extreme.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<Dims> shape_of_extreme_indices(const Layout& x, std::int64_t axis, bool keep_axis) {
  const Result<std::size_t> along = checked_axis(axis, "x", x.shape);
  CUACTOR_TRY(along);
  if (x.shape[*along] == 0) {
    return invalid("axis is {}, but x has shape {}, with no element along it", axis, x.shape);
  }
  Dims kept = x.shape;
  kept[*along] = 1;
  return keep_axis ? kept : LineStarts(x, axis).shape;
}

Result<void> check_arg_extreme(const Arguments& arguments) {
  const auto given = arguments.parameters<ReduceParameters>();
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[1];
  const Result<Dims> wanted = shape_of_extreme_indices(x, given.axes[0], given.keep_axes != 0);
  CUACTOR_TRY(wanted);
  if (const std::int64_t last = LineStarts(x, given.axes[0]).length - 1;
      y.dtype == DType::i32 && last > INT32_MAX) {
    return invalid("y holds i32, but an index can be as high as {}", last);
  }
  return check_shape_is("y", y.shape, *wanted);
}

const RequestKind arg_max_kind{
    .name = "ArgMax", .check = check_arg_extreme, .kernel = &reduce_kernel, .accepts = dtypes::all};
const RequestKind arg_min_kind{
    .name = "ArgMin", .check = check_arg_extreme, .kernel = &reduce_kernel, .accepts = dtypes::all};

}  // namespace

const RequestKind& arg_extreme_kind(ReduceOp op) {
  return op == ReduceOp::max ? arg_max_kind : arg_min_kind;
}

Result<Dims> arg_extreme_shape(ReduceOp op, const TensorRef& x, std::int64_t axis, bool keep_axis) {
  return output_shape_of(arg_extreme_kind(op), {{"x", x}},
                         [&] { return shape_of_extreme_indices(x.layout, axis, keep_axis); });
}

}  // namespace cuactor::detail
