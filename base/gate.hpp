#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>

#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// A shutdown must wait for work that other threads have begun. Such work enters a gate and leaves
/// it when done, and the shutdown waits until the gate is empty. Thread-safe. No other lock is
/// taken under its own.
class Gate {
 public:
  void enter() {
    enter_if([](bool /*is_empty*/) { return true; });
  }

  /// Enters if `admits(is_empty)`, with nobody leaving in between, and says whether it did.
  template <class Admits>
  bool enter_if(const Admits& admits) {
    const std::scoped_lock lock(mutex_);
    const bool is_admitted = admits(inside_ == 0);
    inside_ += is_admitted ? 1 : 0;
    return is_admitted;
  }

  void leave() {
    const std::scoped_lock lock(mutex_);
    if (--inside_ <= waiting_inside_) {
      left_.notify_all();
    }
  }

  [[nodiscard]] bool is_empty() const {
    const std::scoped_lock lock(mutex_);
    return inside_ == 0;
  }

  /// Says whether it was empty by `deadline`.
  bool wait_until_empty(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    return left_.wait_until(lock, deadline, [this] { return inside_ == 0; });
  }

  /// For a caller that is inside. It waits neither for itself nor for others that do the same.
  void wait_for_others(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    ++waiting_inside_;
    left_.wait_until(lock, deadline, [this] { return inside_ == waiting_inside_; });
    --waiting_inside_;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable left_;
  std::size_t inside_ = 0;
  std::size_t waiting_inside_ = 0;
};

}  // namespace cuactor::detail
