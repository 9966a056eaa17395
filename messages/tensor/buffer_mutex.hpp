#pragma once

#include <atomic>

namespace cuactor::detail {

/// A mutex of which a thread may hold any number. A graph's replay locks thousands of buffers at
/// once, and ThreadSanitizer ends a program that holds more than 64 `std::mutex`es.
class BufferMutex {
 public:
  void lock() {
    if (int seen = unlocked; !state_.compare_exchange_strong(seen, locked)) [[unlikely]] {
      while (state_.exchange(contended) != unlocked) {
        state_.wait(contended);
      }
    }
  }
  void unlock() {
    if (state_.exchange(unlocked) == contended) [[unlikely]] {
      state_.notify_all();
    }
  }

 private:
  static constexpr int unlocked = 0;
  static constexpr int locked = 1;
  /// Locked, and another thread may be asleep on it.
  static constexpr int contended = 2;

  std::atomic<int> state_{unlocked};
};

}  // namespace cuactor::detail
