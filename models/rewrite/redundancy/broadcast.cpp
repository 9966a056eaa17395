// f(Expand(x)) becomes Expand(f(x)) for an elementwise f, which then has fewer elements to compute.
// An And with a constant that is true throughout is such an Expand too.
//
// Exporters spread a padding mask over all queries in these ways, before they make a bias of it.
// Attention is faster if it sees that the bias is the same for all queries.

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/redundancy/fusions.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// The elementwise operators of which masks are made.
bool is_mask_arithmetic(const Node& node) {
  constexpr auto types = std::to_array<std::string_view>(
      {"Add", "And", "Cast", "Equal", "Greater", "Less", "Mul", "Not", "Or", "Sub", "Where"});
  return std::ranges::any_of(types, [&](std::string_view type) { return is_builtin(node, type); });
}

/// The input of an `And` whose other input is known to be true throughout, or `no_value`.
ValueId input_beside_all_true(const Editor& editor, const Node& node) {
  if (is_builtin(node, "And")) {
    for (const ValueId input : node.inputs) {
      if (const std::optional<HostArray>& known = editor.value(input).known;
          known && std::ranges::count(known->to_integers(), 0) == 0) {
        return other_input(node, input);
      }
    }
  }
  return no_value;
}

/// Adds the node again without the `Expand`s before it, if that makes its output smaller. Otherwise
/// gives `no_value`.
ValueId add_unexpanded(Editor& editor, const Node& node) {
  std::vector<ValueId> inputs = node.inputs;
  Dims shape;
  for (ValueId& input : inputs) {
    while (const Node* expand = editor.producer(input, "Expand")) {
      input = expand->inputs[0];
    }
    shape = broadcast_shapes("an input", shape, "another", editor.shape(input)).value();
  }
  return count_of(shape) < count_of(editor.shape(node.outputs[0]))
             ? editor.add(node.type, inputs, node.attributes)
             : no_value;
}

}  // namespace

void defer_broadcast(Editor& editor, const Node& node) {
  if (!is_mask_arithmetic(node)) {
    return;
  }
  ValueId smaller = input_beside_all_true(editor, node);
  if (smaller == no_value) {
    smaller = add_unexpanded(editor, node);
  }
  if (smaller != no_value) {
    editor.replace(node.outputs[0], add_expand(editor, smaller, editor.shape(node.outputs[0])));
  }
}

}  // namespace cuactor::detail::ir
