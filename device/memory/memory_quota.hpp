#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <utility>

namespace cuactor::detail {

/// Counts the bytes that a device or a client holds against its limit. Thread-safe.
class MemoryQuota {
 public:
  explicit MemoryQuota(std::size_t limit) : limit_(limit) {}

  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::size_t live_bytes() const { return live_bytes_; }
  [[nodiscard]] std::size_t available_bytes() const { return limit_ - live_bytes_; }

  /// Counts them if they fit, and says whether they did.
  bool try_add(std::size_t bytes) {
    for (std::size_t before = live_bytes_; bytes <= limit_ - before;) {
      if (live_bytes_.compare_exchange_weak(before, before + bytes)) {
        return true;
      }
    }
    return false;
  }

  void add(std::size_t bytes) { live_bytes_ += bytes; }
  void remove(std::size_t bytes) { live_bytes_ -= bytes; }

 private:
  std::size_t limit_;
  std::atomic<std::size_t> live_bytes_{0};
};

/// One client's share of a device's memory.
struct ClientQuota : MemoryQuota {
  ClientQuota(std::string name, std::size_t bytes) : MemoryQuota(bytes), client(std::move(name)) {}

  std::string client;
};

}  // namespace cuactor::detail
