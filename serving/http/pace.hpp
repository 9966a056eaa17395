#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <cuactor/base/spin.hpp>

namespace cuactor::detail::serving::http1 {

/// Tells when a client last made real progress with a body or an answer.
///
/// If each byte restarted the idle limit, a trickle could hold memory and a connection for ever. So
/// only a whole step does. A step is 1 KiB for each second of the limit, and at least a sixteenth
/// of the memory that the client holds.
class Pace {
 public:
  explicit Pace(std::chrono::milliseconds idle_limit)
      : least_step_(static_cast<std::size_t>(idle_limit.count()) * 1024 / 1000) {}

  [[nodiscard]] Clock::time_point last_step() const { return last_step_; }

  void restart() {
    last_step_ = Clock::now();
    moved_ = 0;
  }

  void note(std::size_t moved, std::size_t held) {
    moved_ += moved;
    if (moved_ >= std::max(least_step_, held / 16)) {
      restart();
    }
  }

 private:
  std::size_t least_step_;
  std::size_t moved_ = 0;
  Clock::time_point last_step_ = Clock::now();
};

}  // namespace cuactor::detail::serving::http1
