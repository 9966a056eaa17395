#include <algorithm>
#include <chrono>
#include <ctime>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cuactor/actors/isolation/stream_port.hpp>

namespace cuactor::detail::isolation {

static_assert(std::atomic<std::uint64_t>::is_always_lock_free, "two processes share the atomics");

bool StreamPort::try_to_put(std::uint64_t number, std::span<const char> frame) {
  Slot& slot = slots_[number % slots_.size()];
  if (frame.size() > slot.frame.size() ||
      number - taken_.load(std::memory_order_acquire) > slots_.size()) {
    return false;
  }
  std::ranges::copy(frame, slot.frame.begin());
  slot.size = frame.size();
  slot.number = number;
  wake();
  return true;
}

std::span<const char> StreamPort::find(std::uint64_t number) const {
  const Slot& slot = slots_[number % slots_.size()];
  if (slot.number != number) {
    return {};
  }
  return std::span(slot.frame).first(std::min(slot.size, slot.frame.size()));
}

// The standard library's atomic waits work within one process only.
void StreamPort::wake() {
  if (asleep_.exchange(0) != 0) {
    syscall(SYS_futex, &asleep_, FUTEX_WAKE, 1, nullptr, nullptr, 0);
  }
}

void StreamPort::wait_for_wake(std::optional<Clock::duration> limit) {
  const std::chrono::nanoseconds time = limit.value_or(Clock::duration::zero());
  const timespec timeout{.tv_sec = time / std::chrono::seconds(1),
                         .tv_nsec = (time % std::chrono::seconds(1)).count()};
  syscall(SYS_futex, &asleep_, FUTEX_WAIT, 1, limit ? &timeout : nullptr, nullptr, 0);
}

}  // namespace cuactor::detail::isolation
