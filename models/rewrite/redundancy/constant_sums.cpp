// (x + a) + b, where a and b are large constants, becomes x + (a + b). Those are the token types
// and the positions of an embedding, for example. Small constants are left in their order, since a
// model may add and subtract one in order to round x.

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/redundancy/fusions.hpp>

namespace cuactor::detail::ir {
namespace {

/// The input of an `Add` that is a constant on the device, or `no_value`.
ValueId large_constant_term(const Editor& editor, const Node& add) {
  for (const ValueId input : add.inputs) {
    if (editor.value(input).is_constant && !editor.value(input).known) {
      return input;
    }
  }
  return no_value;
}

}  // namespace

void fold_constant_sums(Editor& editor, const Node& node) {
  const ValueId b = is_builtin(node, "Add") ? large_constant_term(editor, node) : no_value;
  const Node* first =
      b == no_value ? nullptr : editor.private_producer(other_input(node, b), "Add");
  const ValueId a = first == nullptr ? no_value : large_constant_term(editor, *first);
  if (a == no_value) {
    return;
  }
  // Constants that broadcast against each other would give one that takes far more memory.
  const ValueId both = editor.add("Add", {a, b});
  const Dims& shape = editor.shape(both);
  if ((shape == editor.shape(a) || shape == editor.shape(b)) &&
      count_of(shape) <= most_elements_per_shape) {
    editor.replace(node.outputs[0], editor.add("Add", {other_input(*first, a), both}));
  }
}

}  // namespace cuactor::detail::ir
