#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/kernels/activation/activation.hpp>
#include <cuactor/messages/ops/activation.hpp>
#include <cuactor/messages/ops/same_shape.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_activation(const Arguments& arguments,
                              std::initializer_list<const char*> names) {
  const Activation activation = arguments.parameters<ActivationParameters>().activation;
  if (!is_known(activation)) {
    return invalid("activation is {}, which is no Activation",
                   static_cast<std::int64_t>(activation));
  }
  return check_same_shape(arguments, names);
}

Result<void> check_activation_forward(const Arguments& arguments) {
  return check_activation(arguments, {"x", "y"});
}

Result<void> check_activation_backward(const Arguments& arguments) {
  return check_activation(arguments, {"x", "dy", "dx"});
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
