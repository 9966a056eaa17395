#pragma once

#include <chrono>
#include <cstdint>

#include <cuactor/base/async/wakeup.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// The loop of an actor that polls. A GPU cannot mail an actor, so the actor has to keep looking;
/// but it must also read its mail, and use no CPU while there is nothing to wait for. So it works
/// in short *turns*, within which it spins or naps, and between which it may sleep in its mailbox.
/// One thread uses it at a time.
class Poller {
 public:
  /// What the actor does after a turn.
  enum class Next : std::uint8_t { turn_again, sleep, end };

  /// How long an actor spins after its last progress. Waking it costs tens of microseconds.
  static constexpr Clock::duration spin_time = std::chrono::microseconds(200);

  virtual ~Poller() = default;

  Next turn();

 protected:
  enum class Step : std::uint8_t { progressed, waiting, ended };

  static constexpr Clock::duration keep_spinning = Clock::duration::zero();
  static constexpr Clock::duration until_woken = Clock::duration::max();

  /// What ends a nap or a sleep.
  virtual Wakeup& wakeup() = 0;
  /// Does what can be done without waiting.
  virtual Step step() = 0;
  /// After a step that got somewhere. `waited` is the time since the last such step.
  virtual void note_progress(Clock::duration /*waited*/) {}
  /// After one that did not: the length of a nap, `keep_spinning` or `until_woken`.
  virtual Clock::duration choose_pause(Clock::duration waited) = 0;
  /// For progress that was made between turns.
  void restart_waiting() { last_progress_ = Clock::now(); }

 private:
  Clock::time_point last_progress_;
};

}  // namespace cuactor::detail
