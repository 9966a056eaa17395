#include <algorithm>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/device/pending_events.hpp>

namespace cuactor::detail {

std::optional<std::shared_ptr<DeviceEvent>> PendingEvents::event_after(std::uint64_t sequence,
                                                                       Wakeup* watcher) {
  if (completed() >= sequence) {
    return nullptr;
  }
  const std::scoped_lock lock(mutex_);
  if (completed() >= sequence) {
    return nullptr;
  }
  const auto first = std::ranges::lower_bound(pending_, sequence, {}, &Pending::sequence);
  if (first != pending_.end()) {
    first->lent = true;
    return first->event;
  }
  if (watcher != nullptr && std::ranges::find(watchers_, watcher) == watchers_.end()) {
    watchers_.push_back(watcher);
  }
  return std::nullopt;
}

Result<void> PendingEvents::record(std::uint64_t sequence, Context& context, DeviceStream& stream,
                                   KeepAlive kept) {
  if (spare_.empty()) {
    Result<std::unique_ptr<DeviceEvent>> event = context.make_event();
    CUACTOR_TRY(event);
    spare_.push_back(std::move(*event));
  }
  CUACTOR_TRY(stream.record(*spare_.back()));
  std::vector<Wakeup*> watchers;
  {
    const std::scoped_lock lock(mutex_);
    pending_.push_back(
        {.sequence = sequence, .event = std::move(spare_.back()), .kept = std::move(kept)});
    recorded_.store(sequence, std::memory_order_release);
    watchers.swap(watchers_);
  }
  spare_.pop_back();
  for (Wakeup* watcher : watchers) {
    watcher->notify();
  }
  return {};
}

Result<bool> PendingEvents::pass_oldest() {
  if (pending_.empty()) {
    return false;
  }
  Result<bool> passed = pending_.front().event->query();
  if (passed && *passed) {
    std::unique_lock lock(mutex_);
    Pending oldest = std::move(pending_.front());
    pending_.pop_front();
    completed_.store(oldest.sequence, std::memory_order_release);
    lock.unlock();
    if (!oldest.lent) {
      spare_.push_back(std::move(oldest.event));
    }
  }
  return passed;
}

void PendingEvents::clear() {
  spare_.clear();
  std::deque<Pending> dropped;
  const std::scoped_lock lock(mutex_);
  dropped.swap(pending_);
}

void PendingEvents::skip_to(std::uint64_t sequence) {
  std::unique_lock lock(mutex_);
  recorded_ = completed_ = sequence;
  const std::vector<Wakeup*> watchers = std::exchange(watchers_, {});
  lock.unlock();
  std::ranges::for_each(watchers, &Wakeup::notify);
}

}  // namespace cuactor::detail
