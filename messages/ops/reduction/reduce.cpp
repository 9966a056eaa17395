#include <algorithm>
#include <array>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/reduction/reduction.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>
#include <cuactor/messages/request/request_kind.hpp>
#include <cuactor/messages/tensor/shapes.hpp>

namespace cuactor::detail {
namespace {

Result<Dims> reduce(const Dims& x, const ReduceParameters& given) {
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

Result<void> check_reduce_sum(const Arguments& arguments) {
  const auto given = arguments.parameters<ReduceParameters>();
  const Dims& x = arguments.tensors[0].shape;
  const Result<Dims> wanted = reduce(x, given);
  CUACTOR_TRY(wanted);
  if (const Dims& y = arguments.tensors[1].shape; y != *wanted) {
    return invalid("y has shape {}, but the sum of {} has {} (axes = {}, keep_axes = {})", y, x,
                   *wanted, given.axes, given.keep_axes != 0);
  }
  return {};
}

}  // namespace

const RequestKind reduce_sum_kind{
    .name = "ReduceSum", .check = check_reduce_sum, .kernel = &reduce_sum_kernel};

Result<Dims> reduced_shape(const TensorRef& x, const ReduceParameters& parameters) {
  const Result<void> usable = check_usable("x", x);
  const Result<Dims> y = usable ? reduce(x.layout.shape, parameters) : usable.error();
  return y ? y : within(reduce_sum_kind.name, y.error());
}

}  // namespace cuactor::detail
