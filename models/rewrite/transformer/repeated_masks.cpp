// Exporters make a bias of the same boolean mask in each layer, by `Where(mask, 0, -inf)`. One of
// those nodes is enough.

#include <algorithm>

#include <cuactor/models/rewrite/transformer/fusions.hpp>

namespace cuactor::detail::ir {
namespace {

/// Each `Where` looks at the mask's other users, so this keeps the time linear.
constexpr std::size_t most_users_of_a_mask = 256;

}  // namespace

void merge_repeated_masks(Editor& editor, const Node& node) {
  if (!is_builtin(node, "Where") || editor.use_count(node.inputs[0]) > most_users_of_a_mask) {
    return;
  }
  const auto are_equal = [&](ValueId a, ValueId b) {
    return a == b || (editor.value(a).is_constant && editor.value(b).is_constant &&
                      editor.value(a).fingerprint == editor.value(b).fingerprint);
  };
  for (const Node* other : editor.users(node.inputs[0])) {
    if (is_builtin(*other, "Where") && std::ranges::equal(other->inputs, node.inputs, are_equal)) {
      editor.replace(other->outputs[0], node.outputs[0]);
    }
  }
}

}  // namespace cuactor::detail::ir
