#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>

#include <cuactor/base/async/future_source.hpp>
#include <cuactor/base/async/wakeup.hpp>
#include <cuactor/base/fork_guard.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

struct Queued;

/// Decides which one thread drives a stream.
///
/// Waking a thread takes several times as long as a small request, and a request to an idle stream
/// would pay for that twice: once for the actor, and once for the caller in `get`. So an actor that
/// falls asleep offers its turn to *guests*. A guest is a sender that launches its own request, or
/// a waiter that polls the device once. It holds the turn only for that one *visit*, and never
/// waits for it.
///
/// What guests have launched is *unwatched*: no thread is bound to settle it. So the actor is woken
/// if nobody has polled for `grace`. Whatever wakes it also ends the offer. Thread-safe.
class SharedTurn final : public FutureSource, public std::enable_shared_from_this<SharedTurn> {
 public:
  /// What a visit leaves behind.
  enum class Left : std::uint8_t { nothing, unwatched, for_actor };

  /// The stream's driver, as a guest uses it.
  class Driver {
   public:
    virtual ~Driver() = default;
    /// Takes the request, and launches it if that is quick. It settles nothing, since the sender
    /// may hold locks that a future's observers take.
    virtual Left launch_as_guest(Queued& request) = 0;
    /// Settles what has finished, and with `with_dependencies` also on the streams that it follows.
    virtual Left poll_as_guest(bool with_dependencies) = 0;
  };

  /// Holds the turn, unless it is false.
  using Visit = std::unique_lock<std::mutex>;

  static constexpr Clock::duration grace = std::chrono::microseconds(500);

  // For the actor.

  /// Once it has told `wakeup` that it sleeps. Both must last until `reclaim`.
  void offer(Driver& driver, Wakeup& wakeup);
  /// Before it touches the driver again, and before it ends. It waits for a visit to end.
  void reclaim();

  /// How often it was offered. For tests, which see by this whether the actor has woken.
  [[nodiscard]] std::uint64_t offers() const { return offers_; }

  // For guests.

  /// A cheap first test for `try_to_visit`.
  [[nodiscard]] bool is_offered() const { return state_ != State::reclaimed; }
  [[nodiscard]] Visit try_to_visit();
  void launch(Visit visit, Queued& request);
  bool poll() override;
  /// The same for a guest of another stream, whose requests follow this one's.
  void poll_as_dependency();
  void hand_back() override;

 private:
  enum class State : std::uint8_t { reclaimed, idle, unwatched };

  [[nodiscard]] bool has_unwatched() const;
  [[nodiscard]] bool admits_guests() const;
  bool poll_once(bool with_dependencies);
  /// Says whether unwatched requests are left. With `has_polled`, their grace begins anew.
  bool end_visit(Left left, bool has_polled);
  void set_timer();
  void check_grace();

  ForkGuard fork_guard_;
  std::atomic<State> state_{State::reclaimed};
  std::atomic<std::uint64_t> offers_{0};
  /// Held for a visit.
  std::mutex mutex_;
  /// Keeps `wakeup_` valid for `hand_back`, which must not wait for a visit.
  std::mutex waking_;
  /// Null unless the turn is offered. They change under both locks.
  Driver* driver_ = nullptr;
  Wakeup* wakeup_ = nullptr;

  std::atomic<Clock::time_point> grace_ends_{};
  std::atomic<bool> has_timer_{false};
};

}  // namespace cuactor::detail
