#include <algorithm>
#include <chrono>
#include <iterator>
#include <thread>
#include <utility>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/async/timers.hpp>
#include <cuactor/base/per_process.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {
namespace {

constexpr std::size_t eager_threads = 8;
constexpr std::chrono::milliseconds slow_task_time{1};

}  // namespace

ThreadPool& ThreadPool::for_continuations() {
  return per_process<ThreadPool, struct ForContinuations>(+"cuactor-then");
}

ThreadPool& ThreadPool::for_devices() {
  return per_process<ThreadPool, struct ForDevices>(+"cuactor-build");
}

ThreadPool& ThreadPool::for_files() {
  return per_process<ThreadPool, struct ForFiles>(+"cuactor-files");
}

ThreadPool& ThreadPool::for_copies() {
  // More than eight gain little, since they share the memory's bandwidth.
  static const unsigned most = std::clamp(std::thread::hardware_concurrency() / 2, 2U, 8U);
  return per_process<ThreadPool, struct ForCopies>(+"cuactor-copy", most);
}

void ThreadPool::post(Task task) {
  for (Backoff backoff; !try_post_from(task);) {
    std::this_thread::sleep_for(backoff.next());
  }
}

bool ThreadPool::try_post(Task task) {
  return try_post_from(task);
}

bool ThreadPool::try_post_from(Task& task) {
  std::unique_lock lock(mutex_);
  if (threads_ == 0 && !start_thread()) {
    return false;
  }
  tasks_.push_back(std::move(task));
  if (!has_timer_) {
    grow(eager_threads);
  }
  lock.unlock();
  posted_.notify_one();
  return true;
}

Result<ThreadReserve::Claim> ThreadPool::reserve_thread() {
  const std::scoped_lock lock(mutex_);
  if (threads_ == 0) {
    CUACTOR_TRY(start_thread());
  }
  return reserve_.claim();
}

std::size_t ThreadPool::tasks_without_thread() const {
  return tasks_.size() - std::min(tasks_.size(), threads_ - running_.size());
}

Result<void> ThreadPool::start_thread() {
  Result<ThreadReserve::Claim> timers = Timers::of_process().reserve_thread();
  CUACTOR_TRY(timers);
  CUACTOR_TRY(start_detached_thread([this] { run(); }));
  timers_ = std::move(*timers);
  ++threads_;
  return {};
}

void ThreadPool::grow(std::size_t wanted) {
  while (tasks_without_thread() > 0 && threads_ < std::min(wanted, most_threads_) &&
         start_thread()) {
  }
  has_timer_ = tasks_without_thread() > 0 && threads_ < most_threads_;
  if (has_timer_) {
    Timers::of_process().add(Clock::now() + slow_task_time, [this] { look_at_backlog(); });
  }
}

// Twice their number, so that a task behind n slow ones waits for about log n milliseconds.
void ThreadPool::look_at_backlog() {
  const std::scoped_lock lock(mutex_);
  const auto first_recent = std::ranges::upper_bound(running_, Clock::now() - slow_task_time);
  const auto stuck = static_cast<std::size_t>(std::distance(running_.begin(), first_recent));
  grow(eager_threads + (2 * stuck));
}

void ThreadPool::run() {
  name_this_thread(name_);
  std::unique_lock lock(mutex_);
  for (;;) {
    if (posted_.wait_for(lock, longest_idle_time, [this] { return !tasks_.empty(); })) {
      const auto began = running_.insert(running_.end(), Clock::now());
      {
        Task task = std::move(tasks_.front());
        tasks_.pop_front();
        lock.unlock();
        thread_role = ThreadRole::borrowed;
        task();
      }
      lock.lock();
      running_.erase(began);
    } else if (threads_ > 1 || !reserve_.is_claimed()) {
      if (--threads_ == 0) {
        timers_.reset();
      }
      return;
    }
  }
}

Result<std::vector<ThreadReserve::Claim>> reserve_background_threads() {
  return retry_shortage([]() -> Result<std::vector<ThreadReserve::Claim>> {
    std::vector<ThreadReserve::Claim> claims;
    for (const auto& claim :
         {Timers::of_process().reserve_thread(), ThreadPool::for_continuations().reserve_thread(),
          ThreadPool::for_devices().reserve_thread()}) {
      CUACTOR_TRY(claim);
      claims.push_back(*claim);
    }
    return claims;
  });
}

}  // namespace cuactor::detail
