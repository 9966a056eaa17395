#include <cstdint>
#include <vector>

#include <cuactor/messages/ops/fusion.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/fused/activation.hpp>
#include <cuactor/models/operators/fused/chain.hpp>
#include <cuactor/models/operators/fused/rows.hpp>

namespace cuactor::detail::ir {
namespace {

FusionValue add_link(Fusion<Any>& fusion, const Node& link,
                     const std::vector<FusionValue>& values) {
  const Attributes& given = link.attributes;
  if (link.type == "Activation") {
    return fusion.activation(values[link.inputs[0]], fused_activation(given),
                             fused_activation_options(given));
  }
  if (link.type == "Unary") {
    return fusion.unary(static_cast<UnaryOp>(given.integer("op")), values[link.inputs[0]]);
  }
  const auto op = static_cast<BinaryOp>(given.integer("op"));
  const ValueId a = link.inputs[0];
  const ValueId b = link.inputs[1];
  if (a == no_value) {
    return fusion.binary(op, given.real("number"), values[b]);
  }
  return b == no_value ? fusion.binary(op, values[a], given.real("number"))
                       : fusion.binary(op, values[a], values[b]);
}

void lower_chain(OperatorCall& call) {
  Fusion<Any> fusion;
  std::vector<FusionValue> values;
  AnyTensor largest = call.input(0);
  for (std::size_t index = 0; index < call.input_count(); ++index) {
    const AnyTensor input = call.input(index);
    values.push_back(fusion.input(input));
    largest = input.size() > largest.size() ? input : largest;
  }
  for (const Node& link : call.attributes().graph("links").nodes) {
    values.push_back(add_link(fusion, link, values));
  }
  const Dims shape = fusion.shape(values.back()).value();
  const Format format = math::layout_of_inputs(largest).format.value_or(
      OutputMaker::format_like(Tensors::ref(largest), shape));
  const AnyTensor y = sound_tensor(call.sender().uninitialized(largest.dtype(), shape, format));
  fusion.output(values.back(), y);
  call.send(std::move(fusion));
  call.set_output(0, y);
}

}  // namespace

Node unary_link(UnaryOp op, ValueId x) {
  return {.type = "Unary", .inputs = {x}, .attributes = {{"op", static_cast<std::int64_t>(op)}}};
}

Node binary_link(BinaryOp op, ValueId a, ValueId b, double number) {
  return {.type = "Binary",
          .inputs = {a, b},
          .attributes = {{"op", static_cast<std::int64_t>(op)}, {"number", number}}};
}

Node activation_link(Activation activation, const ActivationOptions& options, ValueId x) {
  Node link{.type = "Activation", .inputs = {x}};
  set_fused_activation(link.attributes, activation, options);
  return link;
}

Operator chain_row() {
  return {.type = "Chain",
          .lower = lower_chain,
          .inputs = any_number,
          .attributes = "links",
          .domain = own_domain};
}

}  // namespace cuactor::detail::ir
