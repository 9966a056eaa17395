#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// An actor that polls a device is in one of three states: awake, in a short nap, or asleep in its
/// mailbox. Each needs another way to be told of news, and no news may be lost as it changes state.
/// This keeps that state in one atomic, so notifying an actor that is awake takes no lock.
///
/// Any thread may `notify`. The rest is for the actor.
class Wakeup {
 public:
  /// `mail` gives the actor another turn.
  explicit Wakeup(std::function<void()> mail) : mail_(std::move(mail)) {}

  void notify() {
    const State before = state_.exchange(State::notified);
    if (before == State::napping) {
      const std::scoped_lock lock(mutex_);
      nap_.notify_one();
    } else if (before == State::asleep) {
      mail_();
    }
  }

  /// For any thread.
  [[nodiscard]] bool is_asleep() const { return state_ == State::asleep; }

  /// Whether it was notified since the last call. Cheap enough to spin on.
  bool take_news() {
    if (state_.load(std::memory_order_relaxed) == State::notified) {
      wake_up();
    }
    return std::exchange(has_news_, false);
  }

  /// For a new actor, whose predecessor may have died in its sleep.
  void wake_up() { has_news_ = state_.exchange(State::awake) == State::notified || has_news_; }

  /// Waits until it is notified, but no longer than `limit`.
  void nap(Clock::duration limit) {
    if (std::unique_lock lock(mutex_); enter(State::napping)) {
      nap_.wait_for(lock, limit, [this] { return state_ != State::napping; });
      wake_up();
    }
  }

  /// Whether the actor may return to its mailbox. If not, there is news to look at first.
  bool try_to_sleep() { return enter(State::asleep); }

 private:
  enum class State : std::uint8_t { awake, notified, napping, asleep };

  bool enter(State rest) {
    for (State seen = state_; seen != State::notified;) {
      if (state_.compare_exchange_weak(seen, rest)) {
        return true;
      }
    }
    wake_up();
    return false;
  }

  std::atomic<State> state_{State::notified};
  bool has_news_ = false;
  std::function<void()> mail_;
  std::mutex mutex_;
  std::condition_variable nap_;
};

}  // namespace cuactor::detail
