#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>

namespace cuactor::detail {

/// A background thread ends when it has been idle for this long.
inline constexpr std::chrono::seconds longest_idle_time{5};

/// A thread that has ended may not be had again while threads are short, and its work would then
/// never run. So the last thread of a pool stays for as long as somebody has a claim on it.
/// Thread-safe.
class ThreadReserve {
 public:
  using Claim = std::shared_ptr<void>;

  /// The reserve must outlive it.
  Claim claim() {
    ++claims_;
    return {this, [](ThreadReserve* reserve) { --reserve->claims_; }};
  }

  [[nodiscard]] bool is_claimed() const { return claims_ > 0; }

 private:
  std::atomic<std::size_t> claims_{0};
};

}  // namespace cuactor::detail
