#include <algorithm>
#include <utility>

#include <cuactor/actors/state/checkpoints.hpp>
#include <cuactor/actors/state/stream_record.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

std::optional<std::shared_ptr<DeviceEvent>> Checkpoints::event_after(std::uint64_t sequence,
                                                                     StreamRecord& watcher) {
  if (completed() >= sequence) {
    return nullptr;
  }
  const std::scoped_lock lock(mutex_);
  if (completed() >= sequence) {
    return nullptr;
  }
  const auto first = std::ranges::lower_bound(pending_, sequence, {}, &Checkpoint::sequence);
  if (first != pending_.end()) {
    first->lent = true;
    return first->event;
  }
  if (std::ranges::find(watchers_, &watcher) == watchers_.end()) {
    watchers_.push_back(&watcher);
  }
  return std::nullopt;
}

Result<void> Checkpoints::record(std::uint64_t sequence, Context& context, DeviceStream& stream) {
  if (spare_.empty()) {
    Result<std::unique_ptr<DeviceEvent>> event = context.make_event();
    CUACTOR_TRY(event);
    spare_.push_back(std::move(*event));
  }
  CUACTOR_TRY(stream.record(*spare_.back()));
  std::vector<StreamRecord*> watchers;
  {
    const std::scoped_lock lock(mutex_);
    pending_.push_back({.sequence = sequence, .event = std::move(spare_.back())});
    recorded_.store(sequence, std::memory_order_release);
    watchers.swap(watchers_);
  }
  spare_.pop_back();
  for (StreamRecord* watcher : watchers) {
    watcher->wake();
  }
  return {};
}

Result<bool> Checkpoints::pass_oldest() {
  if (pending_.empty()) {
    return false;
  }
  Result<bool> passed = pending_.front().event->query();
  if (passed && *passed) {
    std::unique_lock lock(mutex_);
    Checkpoint oldest = std::move(pending_.front());
    pending_.pop_front();
    completed_.store(oldest.sequence, std::memory_order_release);
    lock.unlock();
    if (!oldest.lent) {
      spare_.push_back(std::move(oldest.event));
    }
  }
  return passed;
}

void Checkpoints::clear() {
  spare_.clear();
  std::deque<Checkpoint> dropped;
  const std::scoped_lock lock(mutex_);
  dropped.swap(pending_);
}

void Checkpoints::skip_to(std::uint64_t sequence) {
  const std::scoped_lock lock(mutex_);
  recorded_ = completed_ = sequence;
  watchers_.clear();
}

}  // namespace cuactor::detail
