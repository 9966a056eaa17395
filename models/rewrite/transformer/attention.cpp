// softmax(scale * q kᵀ + masks) v
//
// The fused operator differs in one way. A query whose keys are all masked with minus infinity
// gives 0, and NaN in q or k gives NaN. The parts give NaN for both, or 0 for both if `IsNaN`
// follows.

#include <cmath>
#include <numeric>
#include <utility>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/transformer/attention_scores.hpp>
#include <cuactor/models/rewrite/transformer/fusions.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// The output of `Where(IsNaN(p), 0, p)`, if p has no other use. Otherwise p.
ValueId after_nan_guard(const Editor& editor, ValueId p) {
  if (editor.use_count(p) != 2) {
    return p;
  }
  for (const Node* user : editor.users(p)) {
    const Node* where =
        is_builtin(*user, "IsNaN") ? editor.only_user(user->outputs[0], "Where") : nullptr;
    if (where != nullptr && editor.scalar(where->inputs[1]) == 0 && where->inputs[2] == p &&
        editor.shape(where->outputs[0]) == editor.shape(p)) {
      return where->outputs[0];
    }
  }
  return p;
}

/// The `MatMul` that weighs the values by these probabilities, if they have no other use.
const Node* weighing_product(const Editor& editor, ValueId p, DType dtype) {
  for (int length = 0; length < longest_attention_chain; ++length) {
    p = after_nan_guard(editor, p);
    const Node* user = editor.only_user(p);
    if (user == nullptr || editor.use_count(p) != 1 || !fits_exactly(dtype, editor.dtype(p))) {
      return nullptr;
    }
    if (is_builtin(*user, "MatMul")) {
      return user->inputs[0] == p && editor.shape(user->inputs[1]).size() >= 2 ? user : nullptr;
    }
    if (!is_builtin(*user, "Cast") && !regroups_matrices(editor, *user)) {
      return nullptr;
    }
    p = user->outputs[0];
  }
  return nullptr;
}

/// Takes the scalar factors out of q or kᵀ, also those before its views, which it then makes anew.
ScaledValue without_factors(Editor& editor, ValueId x, int length = 0) {
  const Node* node = editor.producer(x);
  if (node == nullptr || editor.use_count(x) != 1 || length > longest_attention_chain) {
    return {x};
  }
  if (const std::optional<ScaledValue> scaling = as_scaling(editor, *node)) {
    const ScaledValue before = without_factors(editor, scaling->x, length + 1);
    return {before.x, before.factor * scaling->factor};
  }
  if (!only_reshapes(*node) && !is_builtin(*node, "Transpose")) {
    return {x};
  }
  const ScaledValue before = without_factors(editor, node->inputs[0], length + 1);
  if (before.x == node->inputs[0]) {
    return {x};
  }
  return {only_reshapes(*node) ? add_reshape(editor, before.x, editor.shape(x))
                               : add_transpose(editor, before.x, permutation_of(editor, *node)),
          before.factor};
}

std::vector<std::int64_t> matrix_transposition(std::size_t rank) {
  std::vector<std::int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

/// Gives q, k or v as [batch, heads, tokens, size], from an input of a product of shape `shape`.
///
/// It goes back past reshapes that would copy. If `may_share_heads`, it also goes past the `Expand`
/// that repeats each head for a group of queries, and gives fewer heads.
ValueId by_head(Editor& editor, ValueId x, bool is_transposed, const Dims& shape, const Dims& frame,
                bool may_share_heads) {
  const Dims given = editor.shape(x);
  const bool broadcasts = count_of(given, 0, given.size() - 2) != frame[0] * frame[1];
  for (int length = 0; length < longest_attention_chain && !broadcasts; ++length) {
    const Node* node = editor.producer(x);
    if (node != nullptr && is_builtin(*node, "Transpose") &&
        permutation_of(editor, *node) == matrix_transposition(editor.shape(x).size())) {
      is_transposed = !is_transposed;
    } else if (node == nullptr || !regroups_matrices(editor, *node)) {
      break;
    }
    x = node->inputs[0];
  }
  if (is_transposed) {
    x = add_transpose(editor, x, matrix_transposition(editor.shape(x).size()));
  }
  const Dims whole = with_matrices_of(frame, editor.shape(x));
  if (broadcasts) {
    x = add_in_frame(editor, x, shape, frame);
    return add_expand(editor, x, {whole[0], may_share_heads ? 1 : whole[1], whole[2], whole[3]});
  }
  if (const Node* repeat = editor.producer(x, "Expand"); repeat != nullptr && may_share_heads) {
    const Dims& repeated = editor.shape(x);
    if (repeated.size() == 5 &&
        editor.shape(repeat->inputs[0]) == Dims{whole[0], repeated[1], 1, whole[2], whole[3]} &&
        repeated[0] == whole[0]) {
      return add_reshape(editor, repeat->inputs[0], {whole[0], repeated[1], whole[2], whole[3]});
    }
  }
  return add_reshape(editor, x, whole);
}

}  // namespace

void fuse_attention(Editor& editor, const Node& node) {
  if (!is_builtin(node, "Softmax")) {
    return;
  }
  // Before opset 13 a softmax is over all axes from its `axis` on, which for the last is the same.
  const Dims& shape = editor.shape(node.inputs[0]);
  const std::int64_t axis = node.attributes.integer("axis", node.opset < 13 ? 1 : -1);
  if (axis_in(axis, shape.size()) + 1 != shape.size() || count_of(shape) == 0) {
    return;
  }
  const std::optional<ScorePath> path = path_of_scores(editor, node.inputs[0]);
  if (!path) {
    return;
  }
  const Node& scoring = *path->product;
  const DType dtype = editor.dtype(scoring.outputs[0]);
  const Node* weighing = weighing_product(editor, node.outputs[0], dtype);
  if (weighing == nullptr || editor.dtype(weighing->outputs[0]) != dtype) {
    return;
  }
  const ValueId y = weighing->outputs[0];
  const Dims& weights = editor.shape(weighing->inputs[0]);
  if (with_matrices_of(editor.shape(y), weights) != weights) {
    return;  // The values have more matrices than the scores.
  }

  const ScaledValue q = without_factors(editor, scoring.inputs[0]);
  const ScaledValue k = without_factors(editor, scoring.inputs[1]);
  ScoreTerms terms = terms_of_scores(editor, *path);
  const double scale = q.factor * k.factor * terms.scale;
  if (!std::isfinite(scale) || scale <= 0) {
    return;
  }
  const Dims& frame = path->frame;
  const Dims& scores = editor.shape(scoring.outputs[0]);
  ValueId keys = by_head(editor, k.x, true, scores, frame, true);
  ValueId values = by_head(editor, weighing->inputs[1], false, weights, frame, true);
  if (editor.shape(keys)[1] != editor.shape(values)[1]) {
    keys = by_head(editor, k.x, true, scores, frame, false);
    values = by_head(editor, weighing->inputs[1], false, weights, frame, false);
  }
  if (terms.bias != no_value) {
    // The operator would take a mask with too few keys as hiding the rest.
    Dims all_keys = editor.shape(terms.bias);
    all_keys[3] = frame[3];
    terms.bias = add_expand(editor, terms.bias, all_keys);
  }
  const ValueId queries = by_head(editor, q.x, false, scores, frame, false);
  const ValueId fused =
      editor.add("Attention", {queries, keys, values, terms.bias}, {{"scale", scale}});
  // To merge batch and heads copies the result, and a model that did so parts them again at once.
  const Node* next = editor.only_user(y);
  const ValueId last = next != nullptr && regroups_matrices(editor, *next) ? next->outputs[0] : y;
  editor.replace(last, add_reshape(editor, fused, editor.shape(last)));
}

}  // namespace cuactor::detail::ir
