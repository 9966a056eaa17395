#pragma once

#include <chrono>
#include <thread>

namespace cuactor::detail {

using Clock = std::chrono::steady_clock;

/// One pause in a busy wait that has lasted `waited`. Past the length of a round trip to the GPU it
/// offers the core to other threads, which may be the ones waited for.
inline void relax(Clock::duration waited) {
  if (waited > std::chrono::microseconds(25)) {
    std::this_thread::yield();
    return;
  }
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// The moment `timeout` from now, for timeouts of any size and sign.
inline Clock::time_point deadline_after(std::chrono::duration<double> timeout) {
  constexpr std::chrono::duration<double> longest = std::chrono::hours(24 * 365 * 30);
  if (timeout.count() > 0) {
    return Clock::now() + std::chrono::ceil<Clock::duration>(timeout < longest ? timeout : longest);
  }
  return Clock::now();
}

}  // namespace cuactor::detail
