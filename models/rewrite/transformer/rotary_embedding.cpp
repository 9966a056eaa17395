// x * cos + concat(-b, a) * sin, where a and b are the halves of x's last axis.
//
// `RotaryEmbedding` has one angle for each pair of elements, while this formula has one for each
// element. So the two are the same only if the halves of cos are equal, and so are those of sin.

#include <algorithm>
#include <cstring>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/transformer/fusions.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// Bounds the search for what made a table's halves equal.
constexpr int longest_table_chain = 12;

bool names_last_axis(std::int64_t axis, const Dims& shape) {
  return axis_in(axis, shape.size()) + 1 == shape.size();
}

bool has_equal_known_halves(const HostArray& table, std::int64_t width) {
  const std::size_t half = static_cast<std::size_t>(width / 2) * size_of(table.dtype());
  for (std::size_t row = 0; row < table.bytes().size(); row += 2 * half) {
    if (std::memcmp(&table.bytes()[row], &table.bytes()[row + half], half) != 0) {
      return false;
    }
  }
  return true;
}

/// The input whose rows the node copies, or maps element by element. Otherwise `no_value`.
ValueId source_of_rows(const Editor& editor, const Node& node) {
  if (const std::optional<ScaledValue> scaling = as_scaling(editor, node)) {
    return scaling->x;
  }
  const ValueId x = input_of(node, 0);
  if (x == no_value || editor.shape(x).empty()) {
    return no_value;
  }
  const Dims& shape = editor.shape(x);
  const auto is = [&](const char* type) { return is_builtin(node, type); };
  const auto is_last = [&](std::int64_t axis) { return names_last_axis(axis, shape); };
  if (is("Slice")) {
    const std::vector<std::int64_t> axes = figures_of(editor, node, "axes", 3);
    return axes.empty() || std::ranges::any_of(axes, is_last) ? no_value : x;
  }
  const bool keeps_rows = is("Cos") || is("Sin") || is("Cast") || is("Expand") ||
                          only_reshapes(node) ||
                          (is("Gather") && !is_last(node.attributes.integer("axis", 0))) ||
                          (is("Transpose") && is_last(permutation_of(editor, node).back()));
  return keeps_rows ? x : no_value;
}

/// Whether the last axis has this even width, and is certain to hold the same elements twice.
bool has_equal_halves(const Editor& editor, ValueId table, std::int64_t width) {
  for (int length = 0; length < longest_table_chain && table != no_value; ++length) {
    const Value& value = editor.value(table);
    if (value.shape.empty() || value.shape[value.shape.size() - 1] != width) {
      return false;
    }
    if (value.known) {
      return has_equal_known_halves(*value.known, width);
    }
    const Node* node = editor.origin(table);
    if (node == nullptr) {
      return false;
    }
    if (is_builtin(*node, "Concat")) {
      return node->inputs.size() == 2 && node->inputs[0] == node->inputs[1] &&
             names_last_axis(node->attributes.integer("axis"), value.shape);
    }
    table = source_of_rows(editor, *node);
  }
  return false;
}

/// The value of four axes whose last one has `part` as its half 0 or 1. Otherwise `no_value`.
ValueId whole_of_half(const Editor& editor, ValueId part, std::size_t which) {
  const Node* node = editor.producer(part);
  if (node == nullptr || (!is_builtin(*node, "Split") && !is_builtin(*node, "Slice"))) {
    return no_value;
  }
  const ValueId whole = node->inputs[0];
  const Dims& shape = editor.shape(whole);
  if (shape.size() != 4 || shape[3] % 2 != 0 || count_of(shape) == 0 ||
      editor.shape(part) != Dims{shape[0], shape[1], shape[2], shape[3] / 2}) {
    return no_value;
  }
  if (is_builtin(*node, "Split")) {
    return node->outputs.size() == 2 && node->outputs[which] == part ? whole : no_value;
  }
  // With steps of 1, the shape shows that only the last axis is cut.
  const std::vector<std::int64_t> starts = figures_of(editor, *node, "starts", 1);
  const std::vector<std::int64_t> axes = figures_of(editor, *node, "axes", 3);
  if (std::ranges::any_of(figures_of(editor, *node, "steps", 4),
                          [](std::int64_t step) { return step != 1; })) {
    return no_value;
  }
  const auto last =
      std::ranges::find_if(axes, [&](auto axis) { return names_last_axis(axis, shape); });
  const std::size_t entry = axes.empty() ? 3 : static_cast<std::size_t>(last - axes.begin());
  const std::int64_t start = which == 0 ? 0 : shape[3] / 2;
  return entry < starts.size() && (starts[entry] == start || starts[entry] == start - shape[3])
             ? whole
             : no_value;
}

}  // namespace

void fuse_rotary_embedding(Editor& editor, const Node& node) {
  if (!is_builtin(node, "Concat") || node.inputs.size() != 2) {
    return;
  }
  const Node* negation = editor.private_producer(node.inputs[0], "Neg");
  const Node* by_sin = editor.only_user(node.outputs[0], "Mul");
  const ValueId x = whole_of_half(editor, node.inputs[1], 0);
  if (negation == nullptr || by_sin == nullptr || x == no_value ||
      whole_of_half(editor, negation->inputs[0], 1) != x ||
      editor.shape(node.outputs[0]) != editor.shape(x)) {
    return;
  }
  const Node* sum = editor.only_user(by_sin->outputs[0], "Add");
  const Node* by_cos = sum == nullptr
                           ? nullptr
                           : editor.private_producer(other_input(*sum, by_sin->outputs[0]), "Mul");
  if (by_cos == nullptr || editor.shape(sum->outputs[0]) != editor.shape(x)) {
    return;
  }
  const Dims& shape = editor.shape(x);
  const ValueId cos = other_input(*by_cos, x);
  const ValueId sin = other_input(*by_sin, node.outputs[0]);
  if (!has_equal_halves(editor, cos, shape[3]) || !has_equal_halves(editor, sin, shape[3]) ||
      editor.shape(cos) != editor.shape(sin)) {
    return;
  }

  // All heads share their angles, so the tables tell which axis is that of the heads.
  const Dims tables = padded_to_rank(editor.shape(cos), 4);
  if (tables[1] != 1 && tables[2] != 1) {
    return;
  }
  const std::size_t tokens = tables[1] == 1 ? 2 : 1;
  const std::vector<std::int64_t> order =
      tokens == 2 ? std::vector<std::int64_t>{0, 1, 2, 3} : std::vector<std::int64_t>{0, 2, 1, 3};
  const auto first_half = [&](ValueId table) {
    const ValueId rows = add_reshape(editor, table, {tables[0], tables[tokens], shape[3]});
    const ValueId half =
        editor.add("Slice", {rows, editor.integers(Dims{0}), editor.integers(Dims{shape[3] / 2}),
                             editor.integers(Dims{2})});
    return add_expand(editor, half, {shape[0], shape[tokens], shape[3] / 2});
  };
  const ValueId rotated = editor.add(
      "RotaryEmbedding", {add_transpose(editor, x, order), first_half(cos), first_half(sin)});
  editor.replace(sum->outputs[0], add_transpose(editor, rotated, order));
}

}  // namespace cuactor::detail::ir
