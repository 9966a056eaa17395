#include <algorithm>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/softmax/softmax.hpp>
#include <cuactor/messages/ops/same_shape.hpp>
#include <cuactor/messages/ops/softmax.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_softmax(const Arguments& arguments, std::initializer_list<const char*> names) {
  const Dims& shape = arguments.tensors[0].shape;
  const std::int64_t axis = arguments.parameters<SoftmaxParameters>().axis;
  const auto rank = std::max<std::int64_t>(std::ssize(shape), 1);
  if (axis < -rank || axis >= rank) {
    return invalid("axis is {}, but {} has shape {}, so it must be from {} to {}", axis,
                   *names.begin(), shape, -rank, rank - 1);
  }
  return check_same_shape(arguments, names);
}

Result<void> check_softmax_forward(const Arguments& arguments) {
  return check_softmax(arguments, {"x", "y"});
}

Result<void> check_softmax_backward(const Arguments& arguments) {
  return check_softmax(arguments, {"y", "dy", "dx"});
}

}  // namespace

const RequestKind softmax_forward_kind{.name = "SoftmaxForward",
                                       .check = check_softmax_forward,
                                       .kernel = &softmax_forward_kernel,
                                       .linear = true};
const RequestKind softmax_backward_kind{.name = "SoftmaxBackward",
                                        .check = check_softmax_backward,
                                        .kernel = &softmax_backward_kernel,
                                        .linear = true};

}  // namespace cuactor::detail
