#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/indexing/jobs.hpp>
#include <cuactor/kernels/indexing/parameters.hpp>
#include <cuactor/kernels/indexing/range.hpp>

namespace cuactor::detail {

RangeJob RangeJob::of(const Arguments& arguments) {
  const auto given = arguments.parameters<RangeParameters>();
  const TensorView& y = arguments.tensors[0];
  const bool is_floating = dtypes::floating.contains(y.dtype);
  const auto typed = [&](const Scalar& value) {
    return is_floating ? value : Scalar(convert_scalar<std::int64_t>(value));
  };
  return {AnyElements(y), y.shape[0],         y.strides[0],
          is_floating,    typed(given.start), typed(given.step)};
}

const Kernel range_kernel{.mock = {.launch = launch_on_host<job_on_host<RangeJob>>},
                          .cuda = {.launch = CUACTOR_IF_CUDA(range_on_cuda)},
                          .name = "range"};

}  // namespace cuactor::detail
