// Nodes that compute the same from the same inputs become one. Exporters make a bias of the same
// mask in each layer, for example, and so does the rewrite `attention`.

#include <algorithm>

#include <cuactor/models/lowering/operator.hpp>
#include <cuactor/models/rewrite/redundancy/fusions.hpp>

namespace cuactor::detail::ir {
namespace {

bool compute_the_same(const Editor& editor, const Node& a, const Node& b) {
  const auto are_equal = [&](ValueId one, ValueId other) {
    return one == other || (one != no_value && other != no_value && editor.value(one).is_constant &&
                            editor.value(other).is_constant &&
                            editor.value(one).fingerprint == editor.value(other).fingerprint);
  };
  return a.op == b.op && std::ranges::equal(a.inputs, b.inputs, are_equal) &&
         Fingerprint().add(a).value() == Fingerprint().add(b).value();
}

}  // namespace

void merge_duplicates(Editor& editor, const Node& node) {
  const auto varying = std::ranges::find_if(
      node.inputs, [&](ValueId id) { return id != no_value && !editor.value(id).is_constant; });
  if (varying == node.inputs.end() || editor.use_count(*varying) > most_users_compared ||
      node.outputs.size() != 1 || !node.op->is_pure || !is_builtin(node, node.type)) {
    return;
  }
  for (const Node* other : editor.users(*varying)) {
    if (other != &node && compute_the_same(editor, node, *other)) {
      editor.replace(other->outputs[0], node.outputs[0]);
    }
  }
}

}  // namespace cuactor::detail::ir
