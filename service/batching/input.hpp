#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>

#include <cuactor/actors/state/queue_capacity.hpp>
#include <cuactor/base/async/wakeup.hpp>
#include <cuactor/messages/request/cancel_state.hpp>

namespace cuactor::detail {

/// One caller's input, as the queue and the scheduler see it. A subclass holds its values and its
/// promise. Whoever takes it for a batch has to `answer` it, or put it back.
class BatchInput : public CancelState {
 public:
  struct Traits {
    /// Only inputs of one kind share a batch. One that has no kind goes alone.
    std::string kind{};
    std::size_t rows = 1;
    /// Those of a full batch that starts with it.
    std::size_t most_rows = 1;
    std::size_t bytes = 0;
    /// Not if its values are on the device.
    bool survives_restarts = true;
    /// Whether a full queue refuses it. If not, its sender must bound such inputs by itself.
    bool is_bounded = true;
  };

  /// What the queue gives it.
  struct Ticket {
    /// Inputs are numbered in the order of their coming.
    std::uint64_t number = 0;
    /// When it has waited long enough for others.
    Clock::time_point due{};
    std::shared_ptr<QueueCapacity> room{};
    std::shared_ptr<Wakeup> actor{};
    /// To be set when it is withdrawn.
    std::shared_ptr<std::atomic<bool>> has_withdrawals{};
  };

  /// It belongs to the thread that has the input.
  struct History {
    Clock::time_point waiting_since = Clock::now();
    bool was_put_back = false;
    bool was_sent = false;
    /// How often the device has failed under it.
    std::size_t losses = 0;
  };

  [[nodiscard]] const Traits& traits() const { return traits_; }
  [[nodiscard]] const Ticket& ticket() const { return ticket_; }
  History& history() { return history_; }
  /// Whether it may be what made the device fail.
  [[nodiscard]] bool is_suspect() const { return history_.losses > 0; }

  /// Once, before its watch begins.
  void enter(Ticket ticket) {
    ticket_ = std::move(ticket);
    has_room_ = true;
  }
  /// Gives its room in the queue back, unless it has done so.
  void leave() {
    if (has_room_.exchange(false)) {
      ticket_.room->leave(traits_.bytes);
    }
  }

  /// Once, for its sender, when it holds its values.
  void set_filled() { filled_.store(true, std::memory_order_release); }
  [[nodiscard]] bool is_filled() const { return filled_.load(std::memory_order_acquire); }

  /// Only once it is filled. It does nothing more to one that was withdrawn.
  void answer(const Result<void>& outcome) {
    close();
    leave();  // First, so that whoever sees the future settle finds the room free.
    settle(outcome);
  }

 protected:
  BatchInput(Traits traits, SendOptions options, Wording wording)
      : CancelState(std::move(options), wording), traits_(std::move(traits)) {}

 private:
  /// Settles its future, unless that has settled.
  virtual void settle(const Result<void>& outcome) = 0;
  void settle_withdrawn(const Error& error) final {
    if (ticket_.has_withdrawals) {
      *ticket_.has_withdrawals = true;
    }
    settle(error);
  }
  void wake_actor() final { ticket_.actor->notify(); }

  Traits traits_;
  Ticket ticket_;
  History history_;
  std::atomic<bool> has_room_{false};
  std::atomic<bool> filled_{false};
};

/// Batches are taken from the front of a list that may be long.
using BatchInputs = std::deque<std::shared_ptr<BatchInput>>;

}  // namespace cuactor::detail
