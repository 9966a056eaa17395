#include <cuactor/kernels/scan/scan.hpp>
#include <cuactor/messages/ops/reduction/cumulative_sum.hpp>
#include <cuactor/messages/ops/same_shape.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_cumulative_sum(const Arguments& arguments) {
  CUACTOR_TRY(
      checked_axis(arguments.parameters<ScanParameters>().axis, "x", arguments.tensors[0].shape));
  return check_same_shape(arguments, {"x", "y"});
}

}  // namespace

const RequestKind cumulative_sum_kind{.name = "CumulativeSum",
                                      .check = check_cumulative_sum,
                                      .kernel = &cumulative_sum_kernel,
                                      .accepts = dtypes::number};

}  // namespace cuactor::detail
