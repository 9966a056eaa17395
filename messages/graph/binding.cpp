#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include <cuactor/base/library_call.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/graph/binding.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/tensor/overlap.hpp>

namespace cuactor::detail {
namespace {

template <class Value>
void append(std::string& key, const Value& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::size_t index_of(const GraphDefinition& definition, const std::shared_ptr<Storage>& storage) {
  return static_cast<std::size_t>(
      std::ranges::find(definition.buffers, storage, &GraphBuffer::storage) -
      definition.buffers.begin());
}

bool lies_within(const Layout& view, const Layout& whole) {
  const bool has_no_gaps = whole.extent() == whole.count() && !may_repeat_elements(whole);
  return is_same_view(view, whole) ||
         (has_no_gaps && view.offset >= whole.offset &&
          view.offset + view.extent() <= whole.offset + whole.extent());
}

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

void add_touches(const GraphDefinition& definition, std::vector<Binding::Touch>& touches) {
  std::vector<std::vector<std::size_t>> by_buffer(definition.buffers.size());
  for (const GraphNode& node : definition.nodes) {
    for (const Access access : {Access::read, Access::write}) {
      node.for_each_use([&](const GraphNode::Use& use, const TensorView& tensor) {
        const std::shared_ptr<Storage>& storage = definition.buffers[use.buffer].storage;
        const auto makes_needless = [&](std::size_t earlier) {
          return touches[earlier].tensor.layout == tensor &&
                 (access == Access::read || touches[earlier].role.access == Access::write);
        };
        if (storage && (use.role.access == access || use.role.access == Access::update) &&
            std::ranges::none_of(by_buffer[use.buffer], makes_needless)) {
          by_buffer[use.buffer].push_back(touches.size());
          touches.push_back({{use.role.name, access}, {storage, tensor.layout(), tensor.dtype}});
        }
      });
    }
  }
}

}  // namespace

Binding::Binding(SubmitQueue& stream, GraphDefinition recorded)
    : compiled_(std::make_shared<CompiledGraph>(stream, std::move(recorded))) {}

Binding::Binding(const Binding& base, const TensorRef& recorded, const TensorRef& other)
    : compiled_(base.compiled_), replacements_(base.replacements_) {
  std::erase_if(replacements_, [&](const Replacement& earlier) {
    return earlier.recorded.storage == recorded.storage &&
           earlier.recorded.layout == recorded.layout;
  });
  replacements_.push_back({recorded, other});
}

// A replacement that is refused still moves the views that it can, so that the replay marks the
// outputs that the caller meant, and not the recorded ones.
Result<void> Binding::replace(const Replacement& replacement, GraphDefinition& definition,
                              std::vector<bool>& changed) {
  const GraphDefinition& original = compiled_->recorded();
  CUACTOR_TRY(check_usable("the recorded tensor", replacement.recorded));
  const Layout& from = replacement.recorded.layout;
  const Layout& to = replacement.other.layout;
  const bool is_alike = is_same_view({from.shape, from.strides}, {to.shape, to.strides});
  Result<void> verdict = check_usable("its replacement", replacement.other);
  const std::shared_ptr<Storage> storage = verdict ? replacement.other.storage : nullptr;
  if (verdict && !is_alike) {
    verdict = invalid(
        "the recorded tensor has shape {} and strides {}, but its replacement has {} and {}",
        from.shape, from.strides, to.shape, to.strides);
  }
  const std::size_t source = index_of(original, replacement.recorded.storage);
  const std::size_t target = storage ? index_of(definition, storage) : definition.buffers.size();
  if (target == definition.buffers.size()) {
    definition.buffers.push_back({.storage = storage});
  }

  bool is_used = from.count() == 0;
  for (std::size_t number = 0; number < definition.nodes.size(); ++number) {
    const GraphNode& node = original.nodes[number];
    for (std::size_t index = 0; index < node.uses.size(); ++index) {
      const TensorView& view = node.arguments.tensors[index];
      if (!view.present || node.uses[index].buffer != source || !may_overlap(view, from)) {
        continue;
      }
      is_used = changed[number] = true;
      definition.nodes[number].uses[index].buffer = target;
      Layout& moved = definition.nodes[number].arguments.tensors[index];
      if (is_alike && lies_within(view, from)) {
        moved.offset = view.offset - from.offset + to.offset;
        append(resolved_.form,
               std::array{number, index, target, static_cast<std::size_t>(moved.offset)});
        continue;
      }
      moved = to;
      if (verdict) {
        verdict = invalid("{} of {} lies partly outside the recorded tensor",
                          node.uses[index].role.name, node.name);
      }
    }
  }
  return !verdict || is_used ? verdict : invalid("the graph does not use the recorded tensor");
}

const Binding::Resolved& Binding::resolve() {
  std::call_once(once_, [this] {
    resolved_ = {.definition = &compiled_->recorded()};
    const auto note = [&](std::string_view where, const Result<void>& outcome) {
      if (resolved_.verdict && !outcome) {
        resolved_.verdict = within(where, outcome.error());
      }
    };
    if (!replacements_.empty()) {
      GraphDefinition& definition = rebound_.emplace(compiled_->recorded());
      std::vector<bool> changed(definition.nodes.size());
      for (const Replacement& replacement : replacements_) {
        note("rebind", replace(replacement, definition, changed));
      }
      for (std::size_t number = 0; number < changed.size() && resolved_.verdict; ++number) {
        if (const GraphNode& node = definition.nodes[number]; changed[number]) {
          note(fmt::format("rebind: {}", node.name),
               guarded([&] { return check_again(definition, node); }));
        }
      }
      link_branches(definition);
      resolved_.definition = &definition;
    }
    resolved_.touches.push_back({{"the graph", Access::write}, {.storage = compiled_->token()}});
    add_touches(*resolved_.definition, resolved_.touches);
  });
  return resolved_;
}

Result<std::shared_ptr<const Executable>> Binding::build(const BoundContext& bound) {
  return LibraryCall::run([&] { return compiled_->build(bound, definition(), key()); });
}

std::string Binding::key() {
  const Resolved& resolved = resolve();
  std::string key;
  append(key, resolved.form.size());
  key += resolved.form;
  for (const GraphBuffer& buffer : resolved.definition->buffers) {
    if (buffer.storage && buffer.storage->is_allocated()) {
      append(key, reinterpret_cast<std::uintptr_t>(buffer.storage->address()));
    }
  }
  return key;
}

}  // namespace cuactor::detail
