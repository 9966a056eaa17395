#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>

#include <cuactor/base/async/future_state.hpp>

namespace cuactor::detail {

/// Threads that start on demand, and end when they have been idle for a while. The pools last as
/// long as the process, since futures do. Thread-safe.
class ThreadPool {
 public:
  /// Runs the application's continuations, and never drives a device. Its tasks may block, so one
  /// never queues behind another: when all threads are busy, one more starts.
  static ThreadPool& for_continuations();
  /// The same for the runtime's slow calls, such as plan builds.
  static ThreadPool& for_devices();
  /// A few threads for short steps that copy host memory, and never wait.
  static ThreadPool& for_copies();

  explicit ThreadPool(const char* name, std::size_t most_threads = SIZE_MAX)
      : name_(name), most_threads_(most_threads) {}

  /// The task must not throw. If the system refuses another thread, it waits for a busy one.
  void post(Task task);
  /// The same, but where the pool can have no thread at all, it drops the task and gives false.
  bool try_post(Task task);

 private:
  bool try_post_from(Task& task);
  bool start_thread();
  void run();

  const char* name_;
  std::size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Task> tasks_;
  std::size_t threads_ = 0;
  std::size_t idle_ = 0;
};

}  // namespace cuactor::detail
