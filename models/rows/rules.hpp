#pragma once

// For each operator, the rule by which the rows of its inputs reach its outputs.

#include <cstddef>
#include <map>
#include <string_view>

#include <cuactor/models/ir/graph.hpp>

namespace cuactor::detail::ir::proof {

class RuleCall;

struct Rule {
  void (*apply)(RuleCall& call) = nullptr;
  /// What the operator does if it mixes rows. "the batch axis" follows it in the reason.
  std::string_view verb = "works across";
  /// Whether its work can far exceed the size of its tensors, as that of a product does.
  bool is_costly = false;
};

/// By type, for the operators of the standard domain.
class RuleTable {
 public:
  /// `types` has spaces between them.
  void add(const Rule& rule, std::string_view types);
  [[nodiscard]] const Rule* find(std::string_view type) const;

 private:
  std::map<std::string_view, Rule> rules_;
};

void add_axis_rules(RuleTable& table);
void add_index_rules(RuleTable& table);
void add_layer_rules(RuleTable& table);
void add_shape_rules(RuleTable& table);

/// Null if nothing is known of how the bound node treats rows.
const Rule* rule_for(const Node& node);

/// False if the node needs no more than that input's dtype and shape.
bool reads_elements(const Node& node, std::size_t input);

/// A deed, for `Refusal`.
inline constexpr std::string_view draws_random_numbers =
    "draws random numbers, which callers would share, or which would depend on their order";

/// Throws `Refusal` for a node that no shapes could make fit for a batch. `reads_data` says whether
/// the elements of the model's inputs reach it.
void check_regardless_of_shapes(const Node& node, bool reads_data);

}  // namespace cuactor::detail::ir::proof
