#include <algorithm>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/async/timers.hpp>
#include <cuactor/base/per_process.hpp>

namespace cuactor::detail {

Timers& Timers::of_process() {
  return per_process<Timers>();
}

Timers::Id Timers::add(Clock::time_point time, Task task) {
  const std::scoped_lock lock(mutex_);
  const Id id{time, ++count_};
  tasks_.emplace(id, std::move(task));
  if (!std::exchange(has_runner_, true)) {
    ThreadPool::for_devices().post([this] { run(); });
  } else if (time < waking_at_) {
    added_.notify_one();
  }
  return id;
}

void Timers::cancel(const Id& id) {
  const std::scoped_lock lock(mutex_);
  tasks_.erase(id);
}

std::size_t Timers::size() const {
  const std::scoped_lock lock(mutex_);
  return tasks_.size();
}

void Timers::run() {
  std::unique_lock lock(mutex_);
  while (!tasks_.empty()) {
    const Clock::time_point due = tasks_.begin()->first.first;
    if (const Clock::time_point now = Clock::now(); now < due) {
      // No longer, so that the thread ends soon after a distant task is cancelled.
      waking_at_ = std::min(due, now + std::chrono::seconds(5));
      added_.wait_until(lock, waking_at_);
      continue;
    }
    {
      auto entry = tasks_.extract(tasks_.begin());
      lock.unlock();
      entry.mapped()();
    }
    lock.lock();
  }
  has_runner_ = false;
}

}  // namespace cuactor::detail
