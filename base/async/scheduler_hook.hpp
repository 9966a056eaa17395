#pragma once

#include <atomic>
#include <functional>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// Lets a test advance work only while somebody waits. It belongs to the process, since a
/// coroutine's future belongs to no runtime, and is never destroyed. Thread-safe.
class SchedulerHook {
 public:
  virtual ~SchedulerHook() = default;

  /// Null unless a test is shuffling.
  static SchedulerHook* active() { return current.load(std::memory_order_acquire); }
  /// Also null on a stream's actor, whose request is the work that is being advanced.
  static SchedulerHook* for_caller() {
    SchedulerHook* scheduler = active();
    return scheduler != nullptr && thread_role != ThreadRole::stream_actor ? scheduler : nullptr;
  }
  /// `ThreadPool::post`, for work whose timing could change the order of requests.
  static void post_in_turn(ThreadPool& pool, Task task, SchedulerHook* scheduler) {
    if (scheduler != nullptr) [[unlikely]] {
      scheduler->post(pool, std::move(task));
    } else {
      pool.post(std::move(task));
    }
  }

  /// Advances work until `done`, or until none is left after `deadline`. It may return sooner.
  virtual void wait(const std::function<bool()>& done, Clock::time_point deadline) = 0;
  /// Advances work by one request.
  virtual void poll() = 0;

 protected:
  virtual void post(ThreadPool& pool, Task task) = 0;

  static inline constinit std::atomic<SchedulerHook*> current{nullptr};
};

}  // namespace cuactor::detail
