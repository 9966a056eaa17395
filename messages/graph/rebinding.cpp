#include <algorithm>
#include <set>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/graph/rebinding.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/tensor/overlap.hpp>
#include <cuactor/messages/tensor/region_index.hpp>

namespace cuactor::detail {
namespace {

/// The checks that depend on which tensors a request has.
Result<void> check_again(const GraphDefinition& definition, const GraphNode& node) {
  std::vector<Operand> operands;
  for (std::size_t index = 0; index < node.uses.size(); ++index) {
    const GraphNode::Use& use = node.uses[index];
    operands.push_back(
        {use.role,
         node.arguments.tensors[index].present ? definition.buffers[use.buffer].storage : nullptr,
         nullptr});
  }
  if (node.kind != nullptr && node.kind->check != nullptr) {
    CUACTOR_TRY(node.kind->check(node.arguments));
  }
  return check_aliasing(operands, node.arguments);
}

/// There may be thousands of replacements, so it indexes the graph once, and each then looks only
/// at the views that it moves.
class Rebinder {
 public:
  Rebinder(const GraphDefinition& recorded, const std::vector<const Replacement*>& replacements)
      : recorded_(&recorded), rebound_{recorded} {
    for (std::size_t buffer = 0; buffer < recorded.buffers.size(); ++buffer) {
      buffers_.emplace(recorded.buffers[buffer].storage.get(), buffer);
    }
    for (const Replacement* replacement : replacements) {
      if (replacement->recorded.storage) {
        views_.try_emplace(replacement->recorded.storage.get());
      }
    }
    for (std::size_t number = 0; number < recorded.nodes.size(); ++number) {
      index_views_of(number);
    }
    for (const Replacement* replacement : replacements) {
      note("rebind", replace(*replacement));
    }
  }

  Rebound finish() && {
    for (const std::size_t number : changed_) {
      if (const GraphNode& node = rebound_.definition.nodes[number]; rebound_.verdict) {
        const Result<void> checked =
            guarded([&] { return check_again(rebound_.definition, node); });
        note(fmt::format("rebind: {}", node.name),
             checked ? checked : with_request_number(checked.error(), node.request));
      }
    }
    link_branches(rebound_.definition);
    return std::move(rebound_);
  }

 private:
  /// One tensor of one node.
  struct Slot {
    std::size_t node;
    std::size_t tensor;

    auto operator<=>(const Slot&) const = default;
  };

  void index_views_of(std::size_t number) {
    const GraphNode& node = recorded_->nodes[number];
    for (std::size_t index = 0; index < node.uses.size(); ++index) {
      const TensorView& view = node.arguments.tensors[index];
      const auto found =
          view.present ? views_.find(recorded_->buffers[node.uses[index].buffer].storage.get())
                       : views_.end();
      if (found != views_.end()) {
        found->second.insert(view, slots_.size());
        slots_.push_back({number, index});
      }
    }
  }

  [[nodiscard]] const TensorView& recorded_view_in(Slot slot) const {
    return recorded_->nodes[slot.node].arguments.tensors[slot.tensor];
  }

  /// In the order of recording.
  [[nodiscard]] std::vector<Slot> slots_that_overlap(const TensorRef& tensor) const {
    std::vector<Slot> found;
    views_.at(tensor.storage.get()).any_near(tensor.layout, [&](std::size_t id) {
      if (may_overlap(recorded_view_in(slots_[id]), tensor.layout)) {
        found.push_back(slots_[id]);
      }
      return false;
    });
    std::ranges::sort(found);
    return found;
  }

  /// For a replacement that was borrowed read-only.
  [[nodiscard]] Result<void> check_never_written(const std::vector<Slot>& slots) const {
    for (const Slot slot : slots) {
      const GraphNode& node = recorded_->nodes[slot.node];
      if (const auto& role = node.uses[slot.tensor].role; role.access != Access::read) {
        return with_request_number(
            invalid("{} of {} is written, but its replacement was borrowed read-only", role.name,
                    node.name),
            node.request);
      }
    }
    return {};
  }

  /// Adds the buffer if the graph does not have it. Null gives a new one that nothing names.
  std::size_t buffer_for(const std::shared_ptr<Storage>& storage) {
    std::vector<GraphBuffer>& buffers = rebound_.definition.buffers;
    const std::size_t buffer =
        storage ? buffers_.try_emplace(storage.get(), buffers.size()).first->second
                : buffers.size();
    if (buffer == buffers.size()) {
      buffers.push_back({.storage = storage});
    }
    return buffer;
  }

  // A replacement that is refused still moves the views that it can, so that the replay marks the
  // outputs that the caller meant, and not the recorded ones.
  Result<void> replace(const Replacement& replacement) {
    CUACTOR_TRY(check_usable("the recorded tensor", replacement.recorded));
    const Layout& from = replacement.recorded.layout;
    const Layout& to = replacement.other.layout;
    const bool is_alike = is_same_view({from.shape, from.strides}, {to.shape, to.strides});
    Result<void> verdict = check_usable("its replacement", replacement.other);
    const std::vector<Slot> slots = slots_that_overlap(replacement.recorded);
    if (verdict && replacement.other.dtype != replacement.recorded.dtype) {
      verdict = invalid("the recorded tensor holds {}, but its replacement holds {}",
                        to_string(replacement.recorded.dtype), to_string(replacement.other.dtype));
    }
    if (verdict && replacement.other.read_only) {
      verdict = check_never_written(slots);
    }
    const std::size_t target = buffer_for(verdict ? replacement.other.storage : nullptr);
    if (verdict && !is_alike) {
      verdict = invalid(
          "the recorded tensor has shape {} and strides {}, but its replacement has {} and {}",
          from.shape, from.strides, to.shape, to.strides);
    }

    for (const Slot slot : slots) {
      const TensorView& view = recorded_view_in(slot);
      GraphNode& node = rebound_.definition.nodes[slot.node];
      changed_.insert(slot.node);
      node.uses[slot.tensor].buffer = target;
      Layout& moved = node.arguments.tensors[slot.tensor];
      if (is_alike && lies_within(view, from)) {
        moved.offset = view.offset - from.offset + to.offset;
        rebound_.moves.push_back({slot.node, slot.tensor, target, moved.offset});
        continue;
      }
      moved = to;
      if (verdict) {
        verdict = with_request_number(invalid("{} of {} lies partly outside the recorded tensor",
                                              node.uses[slot.tensor].role.name, node.name),
                                      node.request);
      }
    }
    const bool is_used = from.count() == 0 || !slots.empty();
    return !verdict || is_used ? verdict : invalid("the graph does not use the recorded tensor");
  }

  /// Keeps the first error.
  void note(std::string_view where, const Result<void>& outcome) {
    if (rebound_.verdict && !outcome) {
      rebound_.verdict = within(where, outcome.error());
    }
  }

  const GraphDefinition* recorded_;
  Rebound rebound_;
  /// Indices into the rebound graph's buffers.
  std::unordered_map<const Storage*, std::size_t> buffers_;
  /// The recorded views of each buffer that has a replacement, as indices into `slots_`.
  std::unordered_map<const Storage*, RegionIndex> views_;
  std::vector<Slot> slots_;
  /// The nodes with a view that has moved.
  std::set<std::size_t> changed_;
};

}  // namespace

Rebound rebind(const GraphDefinition& recorded, const Replacements& replacements) {
  return Rebinder(recorded, replacements.in_order()).finish();
}

}  // namespace cuactor::detail
