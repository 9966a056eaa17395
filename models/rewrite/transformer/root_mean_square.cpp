#include <algorithm>
#include <cmath>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>
#include <cuactor/models/rewrite/transformer/root_mean_square.hpp>

namespace cuactor::detail::ir {
namespace {

bool is_power_of(const Editor& editor, const Node& node, double exponent) {
  return is_builtin(node, "Pow") && editor.scalar(node.inputs[1]) == exponent;
}

/// The `Div` by the root of `variance`, or the `Mul` by one over it. Null if there is neither.
/// `divisor` becomes the input of that node which comes from the variance.
const Node* division_by_root(const Editor& editor, ValueId variance, ValueId& divisor) {
  const Node* node = editor.only_user(variance);
  if (node != nullptr && (is_builtin(*node, "Sqrt") || is_power_of(editor, *node, 0.5))) {
    divisor = node->outputs[0];
    node = editor.only_user(divisor);
    if (node == nullptr) {
      return nullptr;
    }
    const bool divides = is_builtin(*node, "Div") && node->inputs[1] == divisor;
    if (divides && editor.scalar(node->inputs[0]) != 1) {
      return node;
    }
    if (!divides && !is_builtin(*node, "Reciprocal")) {
      return nullptr;
    }
  } else if (node == nullptr || !is_power_of(editor, *node, -0.5)) {
    return nullptr;
  }
  divisor = node->outputs[0];
  return editor.only_user(divisor, "Mul");
}

}  // namespace

std::vector<std::int64_t> axes_of_mean(const Editor& editor, const Node& node) {
  if (!is_builtin(node, "ReduceMean") || !node.attributes.flag("keepdims", true)) {
    return {};
  }
  std::vector<std::int64_t> axes = figures_of(editor, node, "axes", 1);
  for (std::int64_t& axis : axes) {
    axis = static_cast<std::int64_t>(axis_in(axis, editor.shape(node.inputs[0]).size()));
  }
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

std::optional<DivisionByRms> as_division_by_rms(const Editor& editor, const Node& mean) {
  DivisionByRms found{.axes = axes_of_mean(editor, mean)};
  if (found.axes.empty() || !editor.has_one_user(mean.inputs[0])) {
    return std::nullopt;
  }
  const Node* square = found.square = editor.producer(mean.inputs[0]);
  if (square == nullptr ||
      (!is_power_of(editor, *square, 2) &&
       !(is_builtin(*square, "Mul") && square->inputs[0] == square->inputs[1]))) {
    return std::nullopt;
  }
  found.squared = square->inputs[0];

  const Node* sum = editor.only_user(mean.outputs[0], "Add");
  if (sum == nullptr) {
    return std::nullopt;
  }
  found.epsilon = editor.scalar(other_input(*sum, mean.outputs[0])).value_or(-1);
  ValueId divisor = no_value;
  const Node* division = division_by_root(editor, sum->outputs[0], divisor);
  if (division == nullptr || found.epsilon < 0 || !std::isfinite(found.epsilon)) {
    return std::nullopt;
  }
  found.numerator = other_input(*division, divisor);
  found.quotient = division->outputs[0];
  // ONNX's norms keep their statistics in f32, which would lose the precision of f64.
  if (!fits_exactly(editor.dtype(found.quotient), DType::f32) ||
      editor.shape(found.quotient) != editor.shape(found.squared)) {
    return std::nullopt;
  }
  return found;
}

void replace_by_norm(Editor& editor, const DivisionByRms& division, std::string_view type,
                     ValueId x) {
  ValueId y = division.quotient;
  const ValueId narrow = before_widening(editor, x);
  if (const Node* cast = editor.only_user(y, "Cast");
      cast != nullptr && editor.dtype(cast->outputs[0]) == editor.dtype(narrow)) {
    x = narrow;
    y = cast->outputs[0];
  }
  const ScaleAndBias after =
      scale_and_bias_after(editor, y, division.axes, type == "LayerNormalization");

  // ONNX's norms are over the last axes, so any others are moved there and back, which are views.
  std::vector<std::int64_t> there;
  for (std::int64_t axis = 0; axis < std::ssize(editor.shape(x)); ++axis) {
    if (!std::ranges::binary_search(division.axes, axis)) {
      there.push_back(axis);
    }
  }
  const std::int64_t first_axis = std::ssize(there);
  there.insert(there.end(), division.axes.begin(), division.axes.end());
  std::vector<std::int64_t> back(there.size());
  for (std::size_t axis = 0; axis < there.size(); ++axis) {
    back[static_cast<std::size_t>(there[axis])] = static_cast<std::int64_t>(axis);
  }
  const ValueId norm = editor.add(type, {add_transpose(editor, x, there), after.scale, after.bias},
                                  {{"axis", first_axis}, {"epsilon", division.epsilon}});
  editor.replace(after.y, add_transpose(editor, norm, back));
}

}  // namespace cuactor::detail::ir
