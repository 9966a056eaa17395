#include <cuactor/kernels/dropout/dropout.hpp>
#include <cuactor/messages/ops/dropout.hpp>
#include <cuactor/messages/ops/ranges.hpp>
#include <cuactor/messages/ops/same_shape.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_dropout(const Arguments& arguments) {
  const auto given = arguments.parameters<DropoutParameters>();
  CUACTOR_TRY(check_fraction("probability", given.probability));
  if (given.draws == 0) {
    return check_same_shape(arguments, {"dy", "dx", "mask"});
  }
  return arguments.tensors[2].present ? check_same_shape(arguments, {"x", "y", "mask"})
                                      : check_same_shape(arguments, {"x", "y"});
}

}  // namespace

const RequestKind dropout_forward_kind{.name = "DropoutForward",
                                       .check = check_dropout,
                                       .kernel = &dropout_kernel,
                                       .linear = true,
                                       .draws = true};
const RequestKind dropout_backward_kind{
    .name = "DropoutBackward", .check = check_dropout, .kernel = &dropout_kernel, .linear = true};

}  // namespace cuactor::detail
