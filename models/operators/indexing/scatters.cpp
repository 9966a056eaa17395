// ONNX forbids repeated indices in a scatter without a reduction, but exported models have them.
// So the requests get no promise of unique indices, and the last update wins.

#include <string>
#include <utility>

#include <cuactor/messages/ops/indexing/scatter.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/indexing/parts.hpp>

namespace cuactor::detail::ir {
namespace {

ScatterReduction scatter_reduction_of(const Attributes& attributes) {
  using enum ScatterReduction;
  const std::string reduction = attributes.text("reduction", "none");
  for (const auto& [name, value] :
       {std::pair{"none", none}, std::pair{"add", add}, std::pair{"mul", multiply},
        std::pair{"min", min}, std::pair{"max", max}, std::pair{"mean", mean}}) {
    if (reduction == name) {
      return value;
    }
  }
  decline("reduction is {}", printable_name(reduction));
}

void check_scatter_node(const Node& node) {
  scatter_reduction_of(node.attributes);
}

void lower_scatter_elements(OperatorCall& call) {
  const Dims& shape = call.shape(0);
  const std::int64_t axis = call.attributes().integer("axis", 0);
  const std::int64_t size = shape[axis_in(axis, shape.size())];
  const AnyTensor y = copy_of(call, call.input(0));
  call.send(ScatterElements<Any>{.updates = call.input(2),
                                 .indices = call.input(1),
                                 .destination = y,
                                 .status = status_for_indices(call, {size}),
                                 .axis = axis,
                                 .reduction = scatter_reduction_of(call.attributes())});
  call.set_output(0, y);
}

void lower_scatter_nd(OperatorCall& call) {
  const AnyTensor y = copy_of(call, call.input(0));
  call.send(ScatterND<Any>{.updates = call.input(2),
                           .indices = call.input(1),
                           .destination = y,
                           .status = status_for_indices(call, sizes_under_coordinates(call, 0)),
                           .reduction = scatter_reduction_of(call.attributes())});
  call.set_output(0, y);
}

}  // namespace

std::vector<Operator> scatter_operators() {
  return {
      {.type = "Scatter",
       .since = 9,
       .lower = lower_scatter_elements,
       .inputs = 3,
       .attributes = "axis"},
      {.type = "ScatterElements",
       .since = 11,
       .lower = lower_scatter_elements,
       .inputs = 3,
       .attributes = "axis"},
      {.type = "ScatterElements",
       .since = 16,
       .lower = lower_scatter_elements,
       .inputs = 3,
       .attributes = "axis reduction",
       .check = check_scatter_node},
      {.type = "ScatterND", .since = 11, .lower = lower_scatter_nd, .inputs = 3},
      {.type = "ScatterND",
       .since = 16,
       .lower = lower_scatter_nd,
       .inputs = 3,
       .attributes = "reduction",
       .check = check_scatter_node},
  };
}

}  // namespace cuactor::detail::ir
