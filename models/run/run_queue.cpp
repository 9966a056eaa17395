#include <utility>
#include <vector>

#include <cuactor/base/status.hpp>
#include <cuactor/models/run/run_queue.hpp>

namespace cuactor::detail::ir {

bool RunQueue::has_room() {
  if (const std::size_t copying = *copying_;
      copying >= most_running_ && copying - most_running_ >= most_waiting_) {
    return false;
  }
  std::unique_lock lock(mutex_);
  if (running_ < most_running_ || waiting_.size() < most_waiting_) {
    return true;
  }
  // A caller can see a run fail before that has left the queue.
  lock.unlock();
  drop_withdrawn();
  lock.lock();
  return waiting_.size() < most_waiting_;
}

void RunQueue::count_until(Future<void> copied) {
  ++*copying_;
  Futures::observe(std::move(copied), [copying = copying_](const Result<void>&) { --*copying; });
}

Error RunQueue::overloaded() const {
  return failure(ErrorCode::overloaded,
                 "its queue is full, with {} runs under way and {} waiting (most_waiting)",
                 most_running_, most_waiting_);
}

Result<bool> RunQueue::enter(const std::shared_ptr<QueuedRun>& run) {
  const std::scoped_lock lock(mutex_);
  if (run->is_closed()) {
    return false;
  }
  if (running_ < most_running_) {
    ++running_;
    return true;
  }
  if (waiting_.size() >= most_waiting_) {
    return overloaded();
  }
  waiting_.push_back(run);
  return false;
}

void RunQueue::leave() {
  std::unique_lock lock(mutex_);
  if (waiting_.empty()) {
    --running_;
    return;
  }
  const std::shared_ptr<QueuedRun> next = std::move(waiting_.front());
  waiting_.pop_front();
  lock.unlock();
  next->start_in_background();
}

void RunQueue::drop_withdrawn() {
  std::vector<std::shared_ptr<QueuedRun>> withdrawn;  // Outlives the lock.
  const std::scoped_lock lock(mutex_);
  std::erase_if(waiting_, [&](const std::shared_ptr<QueuedRun>& run) {
    const bool is_withdrawn = run->is_closed();
    if (is_withdrawn) {
      withdrawn.push_back(run);
    }
    return is_withdrawn;
  });
}

}  // namespace cuactor::detail::ir
