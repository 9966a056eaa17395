#include <algorithm>

#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/async/timers.hpp>
#include <cuactor/base/per_process.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

Timers& Timers::of_process() {
  return per_process<Timers>();
}

Timers::Id Timers::add(Clock::time_point time, Task task) {
  const std::scoped_lock lock(mutex_);
  const Id id{time, ++count_};
  tasks_.emplace(id, std::move(task));
  static_cast<void>(start_thread_if_none());
  if (time < waking_at_) {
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

Result<ThreadReserve::Claim> Timers::reserve_thread() {
  const std::scoped_lock lock(mutex_);
  CUACTOR_TRY(start_thread_if_none());
  return reserve_.claim();
}

Result<void> Timers::start_thread_if_none() {
  if (!has_thread_) {
    CUACTOR_TRY(start_detached_thread([this] { run(); }));
    has_thread_ = true;
  }
  return {};
}

void Timers::run() {
  name_this_thread("cuactor-timers");
  thread_role = ThreadRole::borrowed;
  std::unique_lock lock(mutex_);
  for (bool was_idle = false; !was_idle || !tasks_.empty() || reserve_.is_claimed();) {
    const Clock::time_point now = Clock::now();
    const Clock::time_point due =
        tasks_.empty() ? Clock::time_point::max() : tasks_.begin()->first.first;
    if (now < due) {
      // No longer, so that the thread ends soon after a distant task is cancelled.
      waking_at_ = std::min(due, now + longest_idle_time);
      was_idle = added_.wait_until(lock, waking_at_) == std::cv_status::timeout;
      continue;
    }
    was_idle = false;
    {
      auto entry = tasks_.extract(tasks_.begin());
      lock.unlock();
      entry.mapped()();
    }
    lock.lock();
  }
  has_thread_ = false;
}

}  // namespace cuactor::detail
