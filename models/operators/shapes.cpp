#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/families.hpp>

namespace cuactor::detail::ir {
namespace {

void lower_identity(OperatorCall& call) {
  call.set_output(0, call.input(0));
}

void lower_size(OperatorCall& call) {
  call.set_output(0, uploaded(call, HostArray({}, std::vector{count_of(call.shape(0))})));
}

void lower_expand(OperatorCall& call) {
  const Dims wanted = to_dims(call.host_input(1).to_integers());
  const Dims shape = broadcast_shapes("the input", call.shape(0), "the shape", wanted).value();
  call.set_output(0, call.input(0).expand(shape));
}

}  // namespace

std::vector<Operator> shapes_operators() {
  return {
      {.type = "Expand", .since = 8, .lower = lower_expand, .inputs = 2, .host_inputs = {1}},
      {.type = "Identity", .lower = lower_identity},
      {.type = "Size", .lower = lower_size},
  };
}

}  // namespace cuactor::detail::ir
