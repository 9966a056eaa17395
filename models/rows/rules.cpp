#include <algorithm>

#include <cuactor/models/operators/table.hpp>
#include <cuactor/models/rows/rule_call.hpp>
#include <cuactor/models/rows/rules.hpp>

namespace cuactor::detail::ir::proof {
namespace {

/// A custom operator can take the place of a built-in one, and then has none of its rules.
bool is_built_in(const Node& node) {
  return node.op == find_operator(node.domain, node.type, node.opset);
}

void follow_declared_rows(RuleCall& call) {
  for (std::size_t index = 0; index < call.node().inputs.size(); ++index) {
    if (!call.is_uniform(index)) {
      call.label(index, only_axis(call.rank(index), 0));
    }
  }
  call.follow({.axis = 0});
}

RuleTable make_rule_table() {
  RuleTable table;
  add_axis_rules(table);
  add_index_rules(table);
  add_layer_rules(table);
  add_shape_rules(table);
  return table;
}

std::string_view deed_without_rule(const Node& node) {
  if (!is_built_in(node)) {
    return "does not declare has_independent_rows";
  }
  if (node.type == "DynamicQuantizeLinear") {
    return "takes its scale from the whole batch";
  }
  if (node.type == "If") {
    return "would choose one branch for the whole batch";
  }
  if (node.op->counted_axis || node.type == "Compress" || node.type == "Unique") {
    return "gives a result whose size depends on the data of all rows";
  }
  return "is not known to keep rows apart";
}

}  // namespace

void RuleTable::add(const Rule& rule, std::string_view types) {
  while (!types.empty()) {
    const std::string_view type = types.substr(0, types.find(' '));
    rules_[type] = rule;
    types.remove_prefix(std::min(type.size() + 1, types.size()));
  }
}

const Rule* RuleTable::find(std::string_view type) const {
  const auto found = rules_.find(type);
  return found == rules_.end() ? nullptr : &found->second;
}

const Rule* rule_for(const Node& node) {
  static constexpr Rule declared{follow_declared_rows, "does not keep its first axis as"};
  // Never destroyed, since a model may still run while the process exits.
  static const auto* const table = new RuleTable(make_rule_table());
  if (!is_built_in(node)) {
    return node.op->has_independent_rows ? &declared : nullptr;
  }
  return node.domain.empty() ? table->find(node.type) : nullptr;
}

bool reads_elements(const Node& node, std::size_t input) {
  const bool takes_a_likeness = node.type == "Shape" || node.type == "Size" ||
                                node.type == "EyeLike" || (node.type == "CastLike" && input == 1);
  return node.inputs[input] != no_value && !(takes_a_likeness && is_built_in(node));
}

void check_regardless_of_shapes(const Node& node, bool reads_data) {
  if (is_built_in(node) && !node.op->is_pure) {
    throw Refusal(node, draws_random_numbers);
  }
  if (!node.op->lower && node.type != "If") {
    throw Refusal(node, "runs a loop, and rows are not followed through loops");
  }
  if (reads_data && rule_for(node) == nullptr) {
    throw Refusal(node, deed_without_rule(node));
  }
}

}  // namespace cuactor::detail::ir::proof
