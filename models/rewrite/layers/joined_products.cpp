// Products of one input with constant weights, such as those for q, k and v, become one product
// with the weights side by side. Each result is then a view of some of its columns.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <cuactor/models/lowering/fit.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rewrite/layers/fusions.hpp>
#include <cuactor/models/rewrite/layers/linear_layer.hpp>
#include <cuactor/models/rewrite/transformer/parts.hpp>

namespace cuactor::detail::ir {
namespace {

/// The parts of a joined result all take memory at once, where apart each could go before the next
/// is made. And products of this size fill a GPU without being joined.
constexpr std::int64_t most_joined_elements = std::int64_t{1} << 25;

struct JoinableProduct {
  LinearLayer layer;
  ValueId y = no_value;
  /// Where its weights were loaded. Nothing if they are computed.
  std::optional<WeightGroups::Place> place{};
};

/// Weights that do not fit are computed in f32, and the others should not share that fate.
bool may_fit_narrow_dtype(const Editor& editor, ValueId weights) {
  const std::optional<double> magnitude = magnitude_of_constant(editor, weights);
  return !magnitude || fit_of_magnitude(*magnitude, editor.narrow_dtype(weights)) == Fit::fits;
}

/// Weights that were loaded apart from the others stay apart, since joining would copy them.
std::optional<JoinableProduct> as_joinable_product(Editor& editor, const Node& node, ValueId x) {
  const std::optional<LinearLayer> layer = LinearLayer::of(editor, node);
  if (!layer || !layer->is_dense() || node.inputs[0] != x ||
      layer->channels() % joined_columns_multiple != 0 ||
      !may_fit_narrow_dtype(editor, layer->weights())) {
    return std::nullopt;
  }
  const ValueId initializer = editor.value(before_views(editor, node.inputs[1])).initializer;
  const std::optional<WeightGroups::Place> place = editor.context().groups.place_of(initializer);
  if (initializer != no_value && !place) {
    return std::nullopt;
  }
  return JoinableProduct{*layer, node.outputs[0], place};
}

bool are_joinable_neighbours(const JoinableProduct& a, const JoinableProduct& b) {
  return a.place ? b.place == WeightGroups::Place{a.place->group, a.place->index + 1} : !b.place;
}

void replace_by_joined_product(Editor& editor, ValueId x,
                               std::span<const JoinableProduct> products) {
  std::vector<ValueId> matrices;
  std::vector<ValueId> biases;
  bool has_bias = false;
  for (const JoinableProduct& product : products) {
    matrices.push_back(product.layer.matrix());
    biases.push_back(product.layer.bias_or_zeros());
    has_bias = has_bias || product.layer.has_bias();
  }
  const ValueId joined =
      editor.add("cuactor.MatMul", {x, editor.add("cuactor.Join", matrices),
                                    has_bias ? editor.add("cuactor.Join", biases) : no_value});

  const auto figure = [&](std::int64_t value) { return editor.integers(std::array{value}); };
  std::vector<Editor::Replacement> replacements;
  std::int64_t begin = 0;
  for (const JoinableProduct& product : products) {
    const std::int64_t end = begin + product.layer.channels();
    replacements.push_back(
        {product.y, editor.add("Slice", {joined, figure(begin), figure(end), figure(-1)})});
    begin = end;
  }
  editor.replace(replacements);
}

}  // namespace

void join_products(Editor& editor, const Node& node) {
  const ValueId x = input_of(node, 0);
  if (editor.use_count(x) < 2 || editor.use_count(x) > most_users_compared ||
      !as_joinable_product(editor, node, x)) {
    return;
  }
  std::vector<JoinableProduct> products;
  for (const Node* user : editor.users(x)) {
    if (const std::optional<JoinableProduct> product = as_joinable_product(editor, *user, x)) {
      products.push_back(*product);
    }
  }
  std::ranges::sort(products, {},
                    [](const JoinableProduct& one) { return std::pair(one.place, one.y); });

  // The node's own run of neighbours. Any other is joined when the first of its nodes comes up.
  auto first = std::ranges::find(products, node.outputs[0], &JoinableProduct::y);
  auto last = first + 1;
  std::int64_t room = most_joined_elements - count_of(editor.shape(first->y));
  const auto takes_in = [&](const JoinableProduct& product) {
    const std::int64_t count = count_of(editor.shape(product.y));
    const bool has_room = count <= room;
    room -= has_room ? count : 0;
    return has_room;
  };
  while (first != products.begin() && are_joinable_neighbours(first[-1], first[0]) &&
         takes_in(first[-1])) {
    --first;
  }
  while (last != products.end() && are_joinable_neighbours(last[-1], last[0]) && takes_in(*last)) {
    ++last;
  }
  if (last - first > 1) {
    replace_by_joined_product(editor, x, {first, last});
  }
}

}  // namespace cuactor::detail::ir
