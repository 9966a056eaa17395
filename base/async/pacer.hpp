#pragma once

#include <atomic>
#include <functional>

#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/async/workers.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// Lets a test advance work only while somebody waits. It belongs to the process, since a
/// coroutine's future belongs to no runtime, and is never destroyed. Thread-safe.
class Pacer {
 public:
  virtual ~Pacer() = default;

  /// Null unless a test is shuffling.
  static Pacer* active() { return current.load(std::memory_order_acquire); }
  /// Also null on a stream's owner, whose request is the work that is being advanced.
  static Pacer* for_caller() {
    Pacer* pacer = active();
    return pacer != nullptr && thread_role != ThreadRole::owner ? pacer : nullptr;
  }
  /// `Workers::post`, for work whose timing could change the order of requests.
  static void post_in_turn(Workers& workers, Task task, Pacer* pacer) {
    if (pacer != nullptr) [[unlikely]] {
      pacer->post(workers, std::move(task));
    } else {
      workers.post(std::move(task));
    }
  }

  /// Advances work until `done`, or until none is left after `deadline`. It may return sooner.
  virtual void wait(const std::function<bool()>& done, Clock::time_point deadline) = 0;
  /// Advances work by one request.
  virtual void poll() = 0;

 protected:
  virtual void post(Workers& workers, Task task) = 0;

  static inline constinit std::atomic<Pacer*> current{nullptr};
};

}  // namespace cuactor::detail
