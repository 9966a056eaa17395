#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/graph/graph_memory.hpp>
#include <cuactor/messages/queue/budget.hpp>

namespace cuactor::detail {

GraphMemory::GraphMemory(SubmitQueue& stream)
    : token_(Storage::make_token(stream)), budget_(stream.budget()) {}

GraphMemory::Block GraphMemory::current(Part part) {
  const std::scoped_lock lock(mutex_);
  return blocks_[static_cast<std::size_t>(part)];
}

Result<Memory> GraphMemory::allocate(std::size_t bytes, const BoundContext& bound) const {
  const Result<std::shared_ptr<DeviceStream>> stream = bound.context->borrow_stream();
  CUACTOR_TRY(stream);
  Result<Memory> taken = bound.context->memory().allocate(
      bytes, **stream, budget_ ? budget_->in(bound.generation) : nullptr);
  CUACTOR_TRY(taken);
  CUACTOR_TRY((*stream)->synchronize());
  return taken;
}

Result<GraphMemory::Block> GraphMemory::reserve(Part part, std::size_t bytes,
                                                const BoundContext& bound) {
  if (bytes == 0) {
    return Block{};
  }
  Blocks stale;  // These two outlive the lock.
  Memory spare;
  std::unique_lock lock(mutex_);
  if (bound.generation > generation_) {
    generation_ = bound.generation;
    stale.swap(blocks_);
  }
  Block& block = blocks_[static_cast<std::size_t>(part)];
  if (block.bytes < bytes) {
    lock.unlock();
    Result<Memory> taken = allocate(bytes, bound);
    CUACTOR_TRY(taken);
    spare = std::move(*taken);
    lock.lock();
  }
  if (bound.generation < generation_) {
    return Error{ErrorCode::device_lost, "the device has restarted meanwhile"};
  }
  if (block.bytes < bytes) {  // Another graph may have been quicker.
    block.memory.swap(spare);
    block.bytes = bytes;
    block.version = ++versions_;
  }
  return block;
}

}  // namespace cuactor::detail
