#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

#include <cuactor/base/async/future_state.hpp>
#include <cuactor/base/async/thread_reserve.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// Runs brief tasks at set times, on a thread of its own. Unlike CAF's delayed messages, they can
/// be taken back. Thread-safe.
class Timers {
 public:
  using Id = std::pair<Clock::time_point, std::uint64_t>;

  static Timers& of_process();

  /// The task must not throw. Without a reserved thread, and if the system refuses one, it waits
  /// for a later call to get one.
  Id add(Clock::time_point time, Task task);
  /// It does not wait for a task that has begun.
  void cancel(const Id& id);
  [[nodiscard]] std::size_t size() const;

  Result<ThreadReserve::Claim> reserve_thread();

 private:
  Result<void> start_thread_if_none();
  void run();

  ThreadReserve reserve_;
  mutable std::mutex mutex_;
  std::condition_variable added_;
  std::map<Id, Task> tasks_;
  std::uint64_t count_ = 0;
  bool has_thread_ = false;
  Clock::time_point waking_at_;
};

}  // namespace cuactor::detail
