#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// If y's only user combines it with a constant that varies only along `axes`, gives that constant
/// with just those axes, and moves y on to the user's output.
ValueId parameter_after(Editor& editor, ValueId& y, std::string_view type,
                        const std::vector<std::int64_t>& axes) {
  const Node* user = editor.only_user(y, type);
  if (user == nullptr || editor.shape(user->outputs[0]) != editor.shape(y)) {
    return no_value;
  }
  const ValueId parameter = other_input(*user, y);
  const Dims padded = padded_to_rank(editor.shape(parameter), editor.shape(y).size());
  Dims kept;
  for (const std::int64_t axis : axes) {
    kept.push_back(padded[static_cast<std::size_t>(axis)]);
  }
  if (!editor.value(parameter).is_constant || count_of(kept) != count_of(padded)) {
    return no_value;
  }
  y = user->outputs[0];
  return add_reshape(editor, parameter, kept);
}

}  // namespace

std::optional<ScaledValue> as_scaling(const Editor& editor, const Node& node) {
  const bool divides = is_builtin(node, "Div");
  if ((!divides && !is_builtin(node, "Mul")) ||
      !dtypes::floating.contains(editor.dtype(node.outputs[0]))) {
    return std::nullopt;
  }
  const std::size_t side = divides || editor.scalar(node.inputs[1]) ? 1 : 0;
  const std::optional<double> number = editor.scalar(node.inputs[side]);
  const ValueId x = node.inputs[1 - side];
  if (!number || (divides && *number == 0) || editor.shape(x) != editor.shape(node.outputs[0])) {
    return std::nullopt;
  }
  return ScaledValue{x, divides ? 1 / *number : *number};
}

bool is_about(double constant, double number, DType dtype) {
  // A constant may be the product of two rounded ones, and code has 1.4142 for the root of 2.
  const double tolerance = dtype == DType::bf16  ? 8e-3
                           : dtype == DType::f16 ? 1e-3
                           : dtype == DType::f32 ? 2e-5
                                                 : 1e-9;
  return std::abs(constant - number) <= tolerance * std::abs(number);
}

bool fits_exactly(DType from, DType to) {
  return dtypes::floating.contains(from) && dtypes::floating.contains(to) &&
         (from == to || size_of(from) < size_of(to));
}

ValueId before_widening(const Editor& editor, ValueId id) {
  const Node* cast = editor.producer(id, "Cast");
  return cast != nullptr && fits_exactly(editor.dtype(cast->inputs[0]), editor.dtype(id))
             ? cast->inputs[0]
             : id;
}

std::vector<std::int64_t> figures_of(const Editor& editor, const Node& node, std::string_view name,
                                     std::size_t input) {
  const ValueId id = input_of(node, input);
  if (id == no_value) {
    return node.attributes.integers(name);
  }
  if (!editor.value(id).known) {
    decline("the {} are not known", name);
  }
  return editor.value(id).known->to_integers();
}

std::vector<std::int64_t> permutation_of(const Editor& editor, const Node& transpose) {
  const std::size_t rank = editor.shape(transpose.inputs[0]).size();
  std::vector<std::int64_t> order = transpose.attributes.integers("perm");
  if (order.empty()) {
    order.resize(rank);
    std::iota(order.rbegin(), order.rend(), 0);
  }
  for (std::int64_t& axis : order) {
    axis = static_cast<std::int64_t>(axis_in(axis, rank));
  }
  return order;
}

bool only_reshapes(const Node& node) {
  return is_builtin(node, "Reshape") || is_builtin(node, "Unsqueeze") ||
         is_builtin(node, "Squeeze") || is_builtin(node, "Flatten");
}

ValueId before_views(const Editor& editor, ValueId id) {
  for (const Node* node = editor.origin(id);
       node != nullptr && (only_reshapes(*node) || is_builtin(*node, "Transpose"));
       node = editor.origin(id)) {
    id = node->inputs[0];
  }
  return id;
}

std::optional<double> magnitude_of_constant(const Editor& editor, ValueId id) {
  const Value& value = editor.value(before_views(editor, id));
  if (value.known) {
    double largest = 0;
    for (const double element : value.known->to_reals()) {
      largest = std::max(largest, std::abs(element));
    }
    return largest;
  }
  const auto found = editor.context().magnitudes.find(value.initializer);
  return found == editor.context().magnitudes.end() ? std::nullopt : std::optional(found->second);
}

Dims padded_to_rank(const Dims& shape, std::size_t rank) {
  Dims padded = Dims::filled(rank - std::min(rank, shape.size()), 1);
  for (const std::int64_t size : shape) {
    padded.push_back(size);
  }
  return padded;
}

ValueId add_reshape(Editor& editor, ValueId x, const Dims& shape) {
  return editor.shape(x) == shape
             ? x
             : editor.add("Reshape", {x, editor.integers(shape)}, {{"allowzero", 1}});
}

ValueId add_expand(Editor& editor, ValueId x, const Dims& shape) {
  return editor.shape(x) == shape ? x : editor.add("Expand", {x, editor.integers(shape)});
}

ValueId add_transpose(Editor& editor, ValueId x, std::vector<std::int64_t> order) {
  return std::ranges::is_sorted(order) ? x
                                       : editor.add("Transpose", {x}, {{"perm", std::move(order)}});
}

ValueId add_number(Editor& editor, double number, ValueId like) {
  return editor.add("CastLike", {editor.constant(HostArray({}, std::vector{number})), like});
}

ScaleAndBias scale_and_bias_after(Editor& editor, ValueId y, const std::vector<std::int64_t>& axes,
                                  bool may_have_bias) {
  Dims sizes;
  for (const std::int64_t axis : axes) {
    sizes.push_back(editor.shape(y)[static_cast<std::size_t>(axis)]);
  }
  const ValueId scale = parameter_after(editor, y, "Mul", axes);
  const ValueId bias = may_have_bias ? parameter_after(editor, y, "Add", axes) : no_value;
  return {y, add_expand(editor, scale == no_value ? add_number(editor, 1, y) : scale, sizes),
          bias == no_value ? no_value : add_expand(editor, bias, sizes)};
}

}  // namespace cuactor::detail::ir
