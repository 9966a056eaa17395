#pragma once

#include <algorithm>
#include <chrono>

#include <cuactor/actors/config/options.hpp>
#include <cuactor/base/async/poller.hpp>

namespace cuactor::detail {

/// Decides whether a stream's actor spins or rests, from how long it has made no progress.
class IdleBackoff {
 public:
  explicit IdleBackoff(Waiting waiting) : waiting_(waiting) {}

  /// `is_busy` says whether the wait was for the device.
  void note_progress(Clock::duration waited, bool is_busy) {
    if (is_busy && waited > Poller::spin_time) {
      usual_wait_ = waited;
    }
  }

  [[nodiscard]] bool may_sleep(Clock::duration waited) const {
    return waiting_ == Waiting::never_awake ||
           (waiting_ == Waiting::adaptive && waited >= Poller::spin_time);
  }

  /// While the device works. Zero to spin. Long work often takes as long as the last did, so the
  /// owner is awake around that time.
  [[nodiscard]] Clock::duration nap(Clock::duration waited) const {
    using namespace std::chrono_literals;
    if (!may_sleep(waited)) {
      return {};
    }
    const auto backoff = std::clamp<Clock::duration>(waited / 16, 1us, 1ms);
    const Clock::duration margin = std::min<Clock::duration>(usual_wait_ / 16, 400us);
    if (waiting_ == Waiting::never_awake || waited > usual_wait_ + (margin / 2)) {
      return backoff;
    }
    return std::clamp<Clock::duration>(usual_wait_ - margin - waited, {}, backoff);
  }

 private:
  Waiting waiting_;
  Clock::duration usual_wait_{};
};

}  // namespace cuactor::detail
