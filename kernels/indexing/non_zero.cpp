#include <algorithm>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/indexing/non_zero.hpp>
#include <cuactor/kernels/indexing/parameters.hpp>

namespace cuactor::detail {
namespace {

void non_zero_on_host(const Arguments& arguments) {
  const NonZeroProblem problem = NonZeroProblem::of(arguments);
  std::int64_t column = 0;
  for (std::int64_t number = 0; number < problem.elements.count(); ++number) {
    if (problem.are_non_zero<1>({number})[0]) {
      problem.write(column++, number);
    }
  }
  *problem.count = column;
  for (; column < problem.capacity; ++column) {
    problem.pad(column);
  }
}

}  // namespace

NonZeroProblem NonZeroProblem::of(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& coordinates = arguments.tensors[1];
  const Layout numbers = Layout::packed(x.shape);
  NonZeroProblem problem{.elements = OffsetCalculator<2>({&numbers, &x}),
                         .x = x.data,
                         .dtype = x.dtype,
                         .floating = dtypes::floating.contains(x.dtype),
                         .count = static_cast<std::int64_t*>(arguments.tensors[2].data),
                         .coordinates = static_cast<std::int64_t*>(coordinates.data),
                         .fill = arguments.parameters<NonZeroParameters>().fill,
                         .rank = x.rank()};
  std::ranges::copy(numbers.strides, problem.spans.begin());
  if (coordinates.present && coordinates.count() > 0) {
    problem.capacity = coordinates.shape[1];
    problem.axis_stride = coordinates.strides[0];
    problem.column_stride = coordinates.strides[1];
  }
  return problem;
}

const Kernel non_zero_kernel{.mock = {.build = build_on_host<non_zero_on_host>},
                             .cuda = {.build = CUACTOR_IF_CUDA(plan_non_zero_on_cuda)},
                             .name = "non_zero"};

}  // namespace cuactor::detail
