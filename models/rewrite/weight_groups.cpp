#include <memory>
#include <set>
#include <utility>
#include <variant>

#include <cuactor/base/dtype_set.hpp>
#include <cuactor/models/rewrite/editor.hpp>
#include <cuactor/models/rewrite/weight_groups.hpp>

namespace cuactor::detail::ir {
namespace {

/// What the weights of a group have in common.
struct WeightGroupKey {
  /// The value that they multiply.
  ValueId x = no_value;
  /// The stored axis that becomes the product's columns, and the size of the other.
  std::size_t axis = 0;
  std::int64_t depth = 0;
  DType dtype = DType::f32;

  auto operator<=>(const WeightGroupKey&) const = default;
};

bool transposes_matrix(const Node& node) {
  if (!is_builtin(node, "Transpose")) {
    return false;
  }
  const std::vector<std::int64_t> order = node.attributes.integers("perm");
  return order.empty() || order == std::vector<std::int64_t>{1, 0};
}

}  // namespace

WeightGroups::WeightGroups(const ModelFile& file, const LoadedDType& loaded_dtype) {
  add_groups_of(file.graph, file, loaded_dtype);
}

std::optional<WeightGroups::Place> WeightGroups::place_of(ValueId initializer) const {
  const auto found = places_.find(initializer);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

void WeightGroups::add_groups_of(const Graph& graph, const ModelFile& file,
                                 const LoadedDType& loaded_dtype) {
  std::map<ValueId, ValueId> before_transposing;
  std::map<WeightGroupKey, std::vector<ValueId>> candidates;
  for (const Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes.all()) {
      if (const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
        add_groups_of(**subgraph, file, loaded_dtype);
      }
    }
    if (transposes_matrix(node) && !node.outputs.empty()) {
      before_transposing[node.outputs[0]] = input_of(node, 0);
    }
    if (!is_builtin(node, "MatMul") && !is_builtin(node, "Gemm")) {
      continue;
    }
    const bool is_transposed = before_transposing.contains(input_of(node, 1));
    const ValueId id = is_transposed ? before_transposing[input_of(node, 1)] : input_of(node, 1);
    const std::optional<DType> dtype = loaded_dtype(id);
    if (!dtype || !dtypes::floating.contains(*dtype)) {
      continue;
    }
    const Dims& shape = file.initializers.at(id).shape;
    const std::size_t axis = is_transposed == node.attributes.flag("transB") ? 1 : 0;
    if (shape.size() == 2 && shape[axis] % joined_columns_multiple == 0) {
      candidates[{node.inputs[0], axis, shape[1 - axis], *dtype}].push_back(id);
    }
  }
  for (const auto& [key, initializers] : candidates) {
    add_group(initializers, key.axis);
  }
}

void WeightGroups::add_group(const std::vector<ValueId>& initializers, std::size_t axis) {
  WeightGroup group{.axis = axis};
  std::set<ValueId> seen;
  for (const ValueId id : initializers) {
    if (!places_.contains(id) && seen.insert(id).second) {
      group.initializers.push_back(id);
    }
  }
  if (group.initializers.size() < 2) {
    return;
  }
  for (std::size_t index = 0; index < group.initializers.size(); ++index) {
    places_[group.initializers[index]] = {groups_.size(), index};
  }
  groups_.push_back(std::move(group));
}

}  // namespace cuactor::detail::ir
