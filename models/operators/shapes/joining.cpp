// Operators that put tensors side by side.

#include <utility>

#include <cuactor/messages/ops/shape/concatenate.hpp>
#include <cuactor/messages/ops/shape/tile.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/shapes/parts.hpp>

namespace cuactor::detail::ir {
namespace {

void lower_concat(OperatorCall& call) {
  Concatenate<Any> request{.axis = call.attributes().integer("axis")};
  for (std::size_t index = 0; index < call.input_count(); ++index) {
    request.inputs.push_back(call.input(index));
  }
  // One input is the whole output if the others are empty, as a KV cache is at first.
  const Dims shape = request.output_shape().value();
  for (const AnyTensor& input : request.inputs) {
    if (input.dtype() != call.dtype(0)) {
      break;  // The request refuses it.
    }
    if (input.shape() == shape) {
      return call.set_output(0, input);
    }
  }
  call.set_output(0, call.compute(std::move(request)));
}

void lower_tile(OperatorCall& call) {
  const Tile<Any> request{.x = call.input(0), .repeats = to_dims(call.host_input(1).to_integers())};
  const Dims shape = request.output_shape().value();
  // Where only axes of size one repeat, a stride of zero does it.
  bool is_view = true;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    is_view = is_view && (request.repeats[axis] == 1 || request.x.shape()[axis] == 1);
  }
  call.set_output(0, is_view ? request.x.expand(shape) : call.compute(request));
}

}  // namespace

std::vector<Operator> joining_operators() {
  return {
      {.type = "Concat",
       .since = 4,
       .lower = lower_concat,
       .inputs = any_number,
       .attributes = "axis"},
      {.type = "Tile", .since = 6, .lower = lower_tile, .inputs = 2, .host_inputs = {1}},
  };
}

}  // namespace cuactor::detail::ir
