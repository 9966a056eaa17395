#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <cuactor/base/spin.hpp>

namespace cuactor::detail::isolation {

/// The shared memory that joins one stream in the parent to its thread in the worker.
///
/// A message on the socket must first wake the thread that reads it, and each wake costs tens of
/// microseconds. So batches go into slots here when they can, a futex wakes the stream's own
/// thread, and the parent polls a counter to see how far that has got.
///
/// The worker can write anything here. So the parent never waits on it, takes no index or size from
/// it, and checks `passed` before it believes it.
class StreamPort {
 public:
  // For the parent, one thread at a time.

  /// Delivers the encoded batch with this number. False if it is too long or its slot is still in
  /// use, and must go over the socket.
  bool try_to_put(std::uint64_t number, std::span<const char> frame);
  /// The serial of the last record that the device has passed. For any thread.
  [[nodiscard]] std::uint64_t passed() const { return passed_.load(std::memory_order_acquire); }

  // For the stream's thread in the worker.

  /// The batch with this number, or nothing if it is not here.
  [[nodiscard]] std::span<const char> find(std::uint64_t number) const;
  /// Frees the slots of all batches up to this one, whichever way they came.
  void set_taken(std::uint64_t number) { taken_.store(number, std::memory_order_release); }
  void set_passed(std::uint64_t serial) { passed_.store(serial, std::memory_order_release); }
  /// Sleeps until `wake` or for `limit`, unless `has_news` is true. That is asked after the thread
  /// has announced its sleep, so no wake is lost.
  void sleep_unless(const auto& has_news, std::optional<Clock::duration> limit) {
    asleep_ = 1;
    if (!has_news()) {
      wait_for_wake(limit);
    }
    asleep_ = 0;
  }

  /// For any thread of either process. It makes no system call if the thread is awake.
  void wake();

 private:
  static constexpr std::size_t cache_line = 64;

  struct alignas(cache_line) Slot {
    /// Written last.
    std::atomic<std::uint64_t> number{0};
    std::size_t size = 0;
    std::array<char, 2000> frame{};
  };

  void wait_for_wake(std::optional<Clock::duration> limit);

  alignas(cache_line) std::atomic<std::uint64_t> passed_{0};
  alignas(cache_line) std::atomic<std::uint64_t> taken_{0};
  /// The futex.
  std::atomic<std::uint32_t> asleep_{0};
  /// Batch n may use slot n modulo their count.
  std::array<Slot, 8> slots_{};
};

}  // namespace cuactor::detail::isolation
