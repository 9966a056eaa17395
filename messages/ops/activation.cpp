#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/messages/ops/activation.hpp>
#include <cuactor/messages/ops/activation_check.hpp>
#include <cuactor/messages/ops/same_shape.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_activation_forward(const Arguments& arguments) {
  CUACTOR_TRY(check_activation(arguments.parameters<ActivationParameters>().activation));
  return check_same_shape(arguments, {"x", "y"});
}

Result<void> check_activation_backward(const Arguments& arguments) {
  CUACTOR_TRY(check_activation(arguments.parameters<ActivationParameters>().activation));
  return check_same_shape(arguments, {"x", "dy", "dx"});
}

}  // namespace

const RequestKind activation_forward_kind{.name = "ActivationForward",
                                          .check = check_activation_forward,
                                          .kernel = &activation_forward_kernel,
                                          .linear = true,
                                          .accepts = dtypes::floating | DType::i8};
const RequestKind activation_backward_kind{.name = "ActivationBackward",
                                           .check = check_activation_backward,
                                           .kernel = &activation_backward_kernel,
                                           .linear = true};

}  // namespace cuactor::detail
