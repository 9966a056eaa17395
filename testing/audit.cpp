#include <algorithm>
#include <utility>

#include <cuactor/messages/graph/graph_definition.hpp>
#include <cuactor/testing/audit.hpp>

namespace cuactor::detail {

using testing::Leak;
using testing::RequestRecord;

// No output repeats an element, so one that is as large as its buffer is all of it.
void Coverage::write(const Layout& region) {
  if (is_full_ || region.count() == size_) {
    is_full_ = true;
    unwritten_.reset();
    return;
  }
  if (!unwritten_) {
    unwritten_.emplace(Layout::packed({size_}));
  }
  unwritten_->erase(region);
}

bool Coverage::covers(const Layout& region) const {
  return is_full_ || region.count() == 0 || (unwritten_ && !unwritten_->intersects(region));
}

void Audit::note(const RequestRecord& request, const Box& box) {
  const std::scoped_lock lock(mutex_);
  if (box.purpose() == Purpose::allocation) {
    note_allocation(request, box);
  } else if (const GraphDefinition* definition = box.definition()) {
    note_replay(request, *definition);
  } else if (box.touches_values()) {
    std::vector<Use> uses;
    for (const Operand& operand : box.operands()) {
      uses.push_back({operand.role, &box.arguments().tensors[uses.size()], find(operand.storage)});
    }
    note_uses(request, nullptr, uses);
  }
}

void Audit::note_allocation(const RequestRecord& request, const Box& box) {
  if (buffers_.size() >= next_purge_) {
    std::erase_if(buffers_, [](const auto& entry) { return entry.second.storage.expired(); });
    next_purge_ = (2 * buffers_.size()) + 64;
  }
  const std::shared_ptr<Storage>& storage = box.operands()[0].storage;
  const TensorView& tensor = box.arguments().tensors[0];
  Buffer* buffer = find(storage);
  if (buffer == nullptr) {
    Buffer made{storage, Coverage(0), Leak{tensor.shape, tensor.dtype, tensor.bytes(), request}};
    buffer = &buffers_.emplace(storage.get(), std::move(made)).first->second;
  }
  buffer->coverage = Coverage(storage->size());  // A restart allocates a kept one again.
  if (box.touches_values()) {
    buffer->coverage.write(tensor);
  }
}

// Temporaries share the arena, so each replay finds them unwritten.
void Audit::note_replay(const RequestRecord& request, const GraphDefinition& definition) {
  std::map<std::size_t, Buffer> temporaries;
  for (const GraphNode& node : definition.nodes) {
    if (node.kind == nullptr) {
      continue;
    }
    std::vector<Use> uses;
    node.for_each_use([&](const GraphNode::Use& use, const TensorView& tensor) {
      const GraphBuffer& buffer = definition.buffers[use.buffer];
      Buffer* found = find(buffer.storage);
      if (!buffer.storage) {
        const auto size = static_cast<std::int64_t>(buffer.bytes / size_of(tensor.dtype));
        found = &temporaries.try_emplace(use.buffer, Buffer{{}, Coverage(size), {}}).first->second;
      }
      uses.push_back({use.role, &tensor, found});
    });
    note_uses(request, node.name, uses);
  }
}

void Audit::note_uses(const RequestRecord& request, const char* node,
                      const std::vector<Use>& uses) {
  for (const auto& [role, tensor, buffer] : uses) {
    if (buffer != nullptr && role.access != Access::write && !buffer->coverage.covers(*tensor)) {
      reads_.insert(
          {request.number, {request, node == nullptr ? "" : node, role.name, tensor->shape}});
    }
  }
  for (const auto& [role, tensor, buffer] : uses) {
    if (buffer != nullptr && role.access != Access::read) {
      buffer->coverage.write(*tensor);
      if (buffer->leak && buffer->leak->first_writer.empty()) {
        buffer->leak->first_writer = node == nullptr ? request.name : node;
      }
    }
  }
}

Audit::Buffer* Audit::find(const std::shared_ptr<Storage>& storage) {
  const auto found = buffers_.find(storage.get());
  return found == buffers_.end() ? nullptr : &found->second;
}

void Audit::clear() {
  const std::scoped_lock lock(mutex_);
  reads_.clear();
  for (auto& [storage, buffer] : buffers_) {
    buffer.leak.reset();
  }
}

std::vector<Leak> Audit::leaks() const {
  std::vector<Leak> leaks;
  const std::scoped_lock lock(mutex_);
  for (const auto& [storage, buffer] : buffers_) {
    if (buffer.leak && !buffer.storage.expired()) {
      leaks.push_back(*buffer.leak);
    }
  }
  std::ranges::sort(leaks, {}, [](const Leak& leak) { return leak.allocation.number; });
  return leaks;
}

std::vector<testing::UnwrittenRead> Audit::unwritten_reads() const {
  const std::scoped_lock lock(mutex_);
  std::vector<testing::UnwrittenRead> reads;
  reads.reserve(reads_.size());
  for (const auto& [number, read] : reads_) {
    reads.push_back(read);
  }
  return reads;
}

}  // namespace cuactor::detail
