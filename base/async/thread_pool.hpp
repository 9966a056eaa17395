#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>

#include <cuactor/base/async/future_state.hpp>

namespace cuactor::detail {

/// Threads for tasks that may block. A task never queues behind another: when all threads are busy,
/// one more starts, and idle ones end. The two sets last as long as the process, since futures do.
class ThreadPool {
 public:
  /// Runs the application's continuations, and never drives a device.
  static ThreadPool& for_continuations();
  /// Runs the runtime's slow calls, such as plan builds.
  static ThreadPool& for_devices();

  explicit ThreadPool(const char* name) : name_(name) {}

  /// The task must not throw. If the system refuses another thread, it waits for a busy one.
  void post(Task task);

 private:
  bool start_thread();
  void run();

  const char* name_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Task> tasks_;
  std::size_t threads_ = 0;
  std::size_t idle_ = 0;
};

}  // namespace cuactor::detail
