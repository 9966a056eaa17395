#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>

#include <cuactor/actors/config/options.hpp>
#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// Refuses limits under which nothing could be sent.
Result<void> check_limits(const QueueLimits& limits);

/// Counts a stream's unfinished requests against its limits. All calls but `leave` need the
/// stream's lock. Senders look at what the actor has finished only when the queue seems full, and
/// poll while they wait, so that the bound costs the actor neither a shared cache line nor a
/// wake-up.
class QueueCapacity {
 public:
  explicit QueueCapacity(const QueueLimits& limits) : limits_(limits) {}
  void set_limits(const QueueLimits& limits) { limits_ = limits; }

  /// Whether a request fits, behind all that are waiting.
  bool fits(std::size_t bytes) { return fits(bytes, waiting_.end()); }
  /// Waits in line, without the lock, until it does or `status` gives an error.
  Result<void> await(std::unique_lock<std::mutex>& lock, std::size_t bytes,
                     const std::function<Result<void>()>& status);
  /// The error for a request that does not fit.
  [[nodiscard]] Error overloaded();

  void enter(std::size_t bytes);
  void leave(std::size_t bytes);
  QueueLoad load();

 private:
  bool fits(std::size_t bytes, std::list<std::size_t>::const_iterator place);

  QueueLimits limits_;
  QueueLoad entered_;
  /// May lag behind the counters below.
  QueueLoad left_;
  /// The bytes of each sender in line.
  std::list<std::size_t> waiting_;

  alignas(64) std::atomic<std::size_t> left_requests_{0};
  std::atomic<std::size_t> left_bytes_{0};
};

}  // namespace cuactor::detail
