// cuactor.Gated(gate, x) is activation(gate) * x, for the activations that ONNX's `SwiGLU` lacks.

#include <cuactor/messages/ops/elementwise/gated.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/fused/activation.hpp>
#include <cuactor/models/operators/fused/rows.hpp>

namespace cuactor::detail::ir {
namespace {

void lower_gated_activation(OperatorCall& call) {
  call.set_output(0, call.compute(Gated<Any>{.gate = call.input(0),
                                             .x = call.input(1),
                                             .activation = fused_activation(call.attributes())}));
}

}  // namespace

Operator gated_activation_row() {
  return {.type = "Gated",
          .lower = lower_gated_activation,
          .inputs = 2,
          .attributes = "activation",
          .domain = own_domain};
}

}  // namespace cuactor::detail::ir
