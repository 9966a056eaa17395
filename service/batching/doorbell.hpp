#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

#include <cuactor/actors/mail/mail.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// Tells an actor that there is news, whether it spins, naps or sleeps in its mailbox. While it is
/// awake, that takes no lock. Any thread may `ring`, and the rest is for the actor.
class Doorbell {
 public:
  void ring() {
    rung_ = true;
    if (state_ == State::awake) {
      return;
    }
    const State before = state_.exchange(State::awake);
    if (before == State::napping) {
      const std::scoped_lock lock(mutex_);
      nap_.notify_one();
    } else if (before == State::asleep) {
      actor_.send(Turn{});
    }
  }

  ActorRef& actor() { return actor_; }
  /// Whether it was rung since the last call. Cheap enough to spin on.
  bool answer() { return rung_.load(std::memory_order_relaxed) && rung_.exchange(false); }

  void nap_until(Clock::time_point end) {
    std::unique_lock lock(mutex_);
    state_ = State::napping;
    nap_.wait_until(lock, end, [this] { return rung_ || state_ != State::napping; });
    state_ = State::awake;
  }

  /// Whether the actor is to return to its mailbox, where a `Turn` will wake it.
  bool try_to_sleep() {
    state_ = State::asleep;
    return !rung_ || state_.exchange(State::awake) != State::asleep;
  }

 private:
  enum class State : std::uint8_t { awake, napping, asleep };

  std::atomic<bool> rung_{true};
  std::atomic<State> state_{State::awake};
  std::mutex mutex_;
  std::condition_variable nap_;
  ActorRef actor_;
};

}  // namespace cuactor::detail
