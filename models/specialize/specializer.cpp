#include <set>
#include <unordered_map>
#include <utility>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/specialize/specializer.hpp>

namespace cuactor::detail::ir {
namespace {

/// More constant indices than this stay on the device, since each segment keeps its own on the
/// host.
constexpr std::int64_t most_known_indices = std::int64_t{1} << 16;

/// Whether input 1 holds indices.
bool is_gather_or_scatter(const Node& node) {
  return node.domain.empty() && node.inputs.size() > 1 && node.inputs[1] != no_value &&
         (node.type.starts_with("Gather") || node.type.starts_with("Scatter"));
}

class Specializer {
 public:
  Specializer(SegmentBuilder& builder, const ValueMap& live, const ValueMap& initializers,
              const ComputeOnHost& compute)
      : builder_(&builder), live_(&live), initializers_(&initializers), compute_(&compute) {}

  /// False if the node cannot be part of this segment.
  bool add(const Node& node) {
    if (!awaited_by(node).empty()) {
      return false;
    }
    if (!node.op->lower) {
      return node.type == "If" && add_branch(node);
    }
    Node local = node;
    for (ValueId& input : local.inputs) {
      input = input == no_value ? no_value : in_segment(input);
    }
    if (is_gather_or_scatter(local) && !would_keep_much(local)) {
      local.inputs[1] = known_if_constant(local.inputs[1]);
    }
    const std::vector<ValueId> outputs = builder_->add_node(std::move(local), position_++);
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      numbers_[node.outputs[index]] = outputs[index];
    }
    return true;
  }

  /// The node's host inputs whose values are not known.
  std::vector<ValueId> awaited_by(const Node& node) {
    std::vector<ValueId> awaited;
    for (const std::size_t index : node.op->host_inputs) {
      if (index < node.inputs.size() && node.inputs[index] != no_value &&
          !builder_->segment().values[in_segment(node.inputs[index])].known) {
        awaited.push_back(node.inputs[index]);
      }
    }
    return awaited;
  }

  /// A value from outside the segment gets its number at its first use.
  ValueId in_segment(ValueId in_file) {
    const auto [entry, is_new] = numbers_.try_emplace(in_file);
    if (is_new) {
      const Value& value =
          live_->contains(in_file) ? live_->at(in_file) : initializers_->at(in_file);
      entry->second = builder_->add_value(value);
      if (!value.is_constant) {
        builder_->segment().inputs.push_back({in_file, entry->second});
      }
    }
    return entry->second;
  }

 private:
  /// Whether a gather or scatter with known indices could give a large constant for this shape
  /// alone, as when the positions of a whole batch are looked up in a table.
  [[nodiscard]] bool would_keep_much(const Node& node) const {
    const Value& indices = builder_->segment().values[node.inputs[1]];
    if (node.inputs[0] == no_value || indices.initializer != no_value) {
      return false;
    }
    const Value& table = builder_->segment().values[node.inputs[0]];
    if (!table.is_constant || count_of(table.shape) == 0) {
      return false;
    }
    return count_of(indices.shape) > most_elements_per_shape / count_of(table.shape, 1);
  }

  /// A step that checks indices on the device is sent in every run, even if all its inputs are
  /// constant, as for a table of relative positions. With known indices it is a constant or a view.
  ValueId known_if_constant(ValueId indices) {
    const Value& value = builder_->segment().values[indices];
    if (!value.is_constant || value.known || count_of(value.shape) > most_known_indices) {
      return indices;
    }
    const auto [entry, is_new] = known_indices_.try_emplace(indices, indices);
    if (const std::optional<HostArray> elements = is_new ? (*compute_)(indices) : std::nullopt) {
      entry->second = builder_->add_value(known_value(*elements));
    }
    return entry->second;
  }

  /// An `If` whose condition is known is replaced by its branch, unless that needs a cut itself.
  /// The steps that were added by then stay, and are never needed.
  bool add_branch(const Node& node) {
    const Value& condition = builder_->segment().values[in_segment(node.inputs[0])];
    const Graph& branch = chosen_branch(node, *condition.known);
    for (const Node& inner : branch.nodes) {
      if (!add(inner)) {
        return false;
      }
    }
    for (std::size_t index = 0; index < node.outputs.size(); ++index) {
      const ValueId output = in_segment(branch.outputs[index]);
      numbers_[node.outputs[index]] = output;
    }
    return true;
  }

  SegmentBuilder* builder_;
  const ValueMap* live_;
  const ValueMap* initializers_;
  const ComputeOnHost* compute_;
  /// What `known_if_constant` has given.
  std::unordered_map<ValueId, ValueId> known_indices_;
  /// From the file's numbers to the segment's.
  std::unordered_map<ValueId, ValueId> numbers_;
  std::size_t position_ = 0;
};

}  // namespace

const Graph& chosen_branch(const Node& node, const HostArray& condition) {
  if (condition.size() != 1) {
    reject("{}: the condition has shape {}, but must be one value", describe(node),
           condition.shape());
  }
  return node.attributes.graph(condition.to_integers()[0] != 0 ? "then_branch" : "else_branch");
}

std::vector<ValueId> live_values(const Graph& graph, std::size_t start,
                                 const ValueMap& initializers) {
  std::set<ValueId> live(graph.outputs.begin(), graph.outputs.end());
  for (std::size_t index = graph.nodes.size(); index-- > start;) {
    for (const ValueId output : graph.nodes[index].outputs) {
      live.erase(output);
    }
    const std::vector<ValueId> read = values_read_by(graph.nodes[index]);
    live.insert(read.begin(), read.end());
  }
  std::erase_if(live, [&](ValueId id) { return initializers.contains(id); });
  return {live.begin(), live.end()};
}

void specialize(SegmentBuilder& builder, const Graph& graph, std::size_t start,
                const ValueMap& live, const ValueMap& initializers, const ComputeOnHost& compute) {
  Specializer specializer(builder, live, initializers, compute);
  Segment& segment = builder.segment();
  segment.end = start;
  while (segment.end < graph.nodes.size() && specializer.add(graph.nodes[segment.end])) {
    ++segment.end;
  }
  if (segment.end < graph.nodes.size()) {
    segment.awaited = specializer.awaited_by(graph.nodes[segment.end]);
  }
  for (const ValueId id : live_values(graph, segment.end, initializers)) {
    if (!live.contains(id)) {
      segment.outputs.push_back({id, specializer.in_segment(id)});
    }
  }
  schedule(segment);
}

}  // namespace cuactor::detail::ir
