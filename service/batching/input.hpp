#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include <cuactor/base/async/timers.hpp>
#include <cuactor/base/async/wakeup.hpp>
#include <cuactor/service/batcher.hpp>
#include <cuactor/service/batching/rows.hpp>

namespace cuactor::detail {

/// One caller's input. It is either claimed for a batch or withdrawn, by whichever thread is first.
class BatchInput : public std::enable_shared_from_this<BatchInput> {
 public:
  BatchInput(std::unique_ptr<BatchReply> reply, SendOptions options, Clock::time_point due)
      : reply_(std::move(reply)), options_(std::move(options)), due_(due) {}
  BatchInput(const BatchInput&) = delete;
  BatchInput& operator=(const BatchInput&) = delete;
  ~BatchInput() {
    if (timer_) {
      Timers::of_process().cancel(*timer_);
    }
  }

  /// Lets the deadline or the stop token withdraw it, and then notify. Once, for its sender.
  void obey_options(const std::shared_ptr<Wakeup>& wakeup) {
    if (!options_.deadline && !options_.stop.stop_possible()) {
      return;
    }
    const auto look = [weak = weak_from_this(), wakeup] {
      if (const auto self = weak.lock(); self && self->withdraw_if_due()) {
        wakeup->notify();
      }
    };
    if (options_.deadline) {
      timer_ = Timers::of_process().add(*options_.deadline, look);
    }
    if (options_.stop.stop_possible()) {
      on_stop_.emplace(options_.stop, look);
    }
  }

  /// Once, for its sender, when the row holds its values.
  void fill(PinnedRow row) {
    row_ = std::move(row);
    filled_.store(true, std::memory_order_release);
  }
  [[nodiscard]] bool is_filled() const { return filled_.load(std::memory_order_acquire); }
  /// Only once it is filled.
  PinnedRow& row() { return row_; }
  /// When it has waited long enough for others.
  [[nodiscard]] Clock::time_point due() const { return due_; }

  /// Why it is not to run, if so.
  [[nodiscard]] Result<void> status() const {
    if (options_.stop.stop_requested()) {
      return Error{ErrorCode::cancelled, "the input was cancelled before its batch started"};
    }
    if (options_.deadline && Clock::now() >= *options_.deadline) {
      return Error{ErrorCode::deadline_exceeded,
                   "the input's deadline passed before its batch started"};
    }
    return {};
  }
  /// After a success it cannot be withdrawn, and the caller has to `answer` it.
  bool claim() { return !withdraw_if_due() && !decided_.exchange(true); }
  /// Fails it, unless it has been claimed or withdrawn.
  void withdraw(const Error& error) {
    if (!decided_.exchange(true)) {
      answer(error);
    }
  }
  [[nodiscard]] bool is_decided() const { return decided_; }

  void store(const void* values, std::size_t count) { reply_->store(values, count); }
  void answer(const Result<void>& outcome) {
    reply_->settle(outcome ? outcome : within("Batcher", outcome.error()));
  }

 private:
  bool withdraw_if_due() {
    const Result<void> verdict = status();
    if (!verdict) {
      withdraw(verdict.error());
    }
    return !verdict;
  }

  std::unique_ptr<BatchReply> reply_;
  SendOptions options_;
  Clock::time_point due_;
  PinnedRow row_;
  std::atomic<bool> filled_{false};
  std::atomic<bool> decided_{false};
  std::optional<Timers::Id> timer_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

}  // namespace cuactor::detail
