#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <vector>

#include <cuactor/base/async/future_state.hpp>
#include <cuactor/base/async/thread_reserve.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// Threads that start on demand, and end when they have been idle for a while. The pools last as
/// long as the process, since futures do. Thread-safe.
///
/// A task may block for long, so no other must depend on its end. But a thread for every task would
/// make thousands in a burst of quick ones. So only the first few threads start at once. While
/// tasks are left waiting, a timer looks every millisecond, and adds threads for those that are
/// stuck in a slow task. It also asks again for a thread that the system has refused.
class ThreadPool {
 public:
  /// Runs the application's continuations, and never drives a device.
  static ThreadPool& for_continuations();
  /// Runs the runtime's slow calls, such as plan builds.
  static ThreadPool& for_devices();
  /// Reads and closes files, which can wait for a disk. Tasks of `for_devices` wait for these.
  static ThreadPool& for_files();
  /// A few threads for short steps that copy host memory, and never wait.
  static ThreadPool& for_copies();

  explicit ThreadPool(const char* name, std::size_t most_threads = SIZE_MAX)
      : name_(name), most_threads_(most_threads) {}

  /// The task must not throw. If the pool has no thread at all, the caller waits until it gets one.
  void post(Task task);
  /// The same, but in that case it drops the task and gives false.
  bool try_post(Task task);

  Result<ThreadReserve::Claim> reserve_thread();

 private:
  bool try_post_from(Task& task);
  void look_at_backlog();
  void run();

  // These need the lock.
  [[nodiscard]] std::size_t tasks_without_thread() const;
  Result<void> start_thread();
  /// Starts threads for the waiting tasks, up to `wanted` in all, and sets the timer for the rest.
  void grow(std::size_t wanted);

  const char* name_;
  std::size_t most_threads_;
  ThreadReserve reserve_;

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Task> tasks_;
  /// When each running task began, the oldest first.
  std::list<Clock::time_point> running_;
  std::size_t threads_ = 0;
  bool has_timer_ = false;
  /// Held while there are threads, since only a timer can add one when they are all stuck.
  ThreadReserve::Claim timers_;
};

/// Keeps the threads without which a device could hang: the timers', and one each for continuations
/// and for slow calls. It waits out a brief shortage.
Result<std::vector<ThreadReserve::Claim>> reserve_background_threads();

}  // namespace cuactor::detail
