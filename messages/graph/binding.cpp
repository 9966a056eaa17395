#include <unordered_map>
#include <utility>

#include <cuactor/base/library_call.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/graph/binding.hpp>
#include <cuactor/messages/graph/rebinding.hpp>
#include <cuactor/messages/graph/view_id.hpp>

namespace cuactor::detail {
namespace {

template <class Value>
void append(std::string& key, const Value& value) {
  key.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void add_touches(const GraphDefinition& definition, std::vector<Binding::Touch>& touches) {
  // How each view was touched last. Only its first write, and a read before that, matter.
  std::unordered_map<ViewId, Access, ViewId::Hash> touched;
  for (const GraphNode& node : definition.nodes) {
    for (const Access access : {Access::read, Access::write}) {
      node.for_each_use([&](const GraphNode::Use& use, const TensorView& tensor) {
        const std::shared_ptr<Storage>& storage = definition.buffers[use.buffer].storage;
        if (!storage || (use.role.access != access && use.role.access != Access::update)) {
          return;
        }
        const auto [last, is_new] = touched.try_emplace({storage.get(), tensor.layout()}, access);
        if (is_new || (access == Access::write && last->second == Access::read)) {
          last->second = access;
          touches.push_back({{use.role.name, access}, {storage, tensor.layout(), tensor.dtype}});
        }
      });
    }
  }
}

}  // namespace

Binding::Binding(SubmitQueue& stream, GraphDefinition recorded, std::shared_ptr<GraphMemory> memory)
    : compiled_(std::make_shared<CompiledGraph>(stream, std::move(recorded), std::move(memory))) {}

Binding::Binding(const Binding& base, const TensorRef& recorded, const TensorRef& other)
    : compiled_(base.compiled_), replacements_(base.replacements_.with({recorded, other})) {}

const Binding::Resolved& Binding::resolve() {
  std::call_once(once_, [this] {
    resolved_ = {.definition = &compiled_->recorded()};
    if (!replacements_.empty()) {
      Rebound rebound = rebind(compiled_->recorded(), replacements_);
      resolved_.verdict = std::move(rebound.verdict);
      resolved_.definition = &rebound_.emplace(std::move(rebound.definition));
      for (const MovedView& moved : rebound.moves) {
        append(resolved_.form, moved);
      }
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
