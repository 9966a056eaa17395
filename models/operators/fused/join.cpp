// cuactor.Join concatenates the weights or the biases of several products along their last axis.
// Where they lie side by side in one buffer already, it gives a view.

#include <algorithm>
#include <utility>

#include <cuactor/messages/ops/shape/concatenate.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/fused/rows.hpp>

namespace cuactor::detail::ir {
namespace {

/// Whether b starts where a would go on along its last axis.
bool continues_in_memory(const AnyTensor& a, const AnyTensor& b) {
  const std::size_t last = a.rank() - 1;
  return Tensors::ref(a).storage == Tensors::ref(b).storage && a.dtype() == b.dtype() &&
         a.strides() == b.strides() &&
         b.offset() == a.offset() + (a.shape()[last] * a.strides()[last]);
}

void lower_join(OperatorCall& call) {
  Concatenate<Any> request{.axis = -1};
  for (std::size_t index = 0; index < call.input_count(); ++index) {
    request.inputs.push_back(call.input(index));
  }
  const Dims shape = request.output_shape().value();
  const auto lie_apart = [](const AnyTensor& a, const AnyTensor& b) {
    return !continues_in_memory(a, b);
  };
  if (std::ranges::adjacent_find(request.inputs, lie_apart) != request.inputs.end()) {
    return call.set_output(0, call.compute(std::move(request)));
  }
  const AnyTensor& first = request.inputs.front();
  call.set_output(0, first.buffer().view(shape, first.strides(), first.offset()));
}

}  // namespace

Operator join_row() {
  return {.type = "Join", .lower = lower_join, .inputs = any_number, .domain = own_domain};
}

}  // namespace cuactor::detail::ir
