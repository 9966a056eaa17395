#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include <cuactor/base/async/wakeup.hpp>
#include <cuactor/messages/request/cancel_state.hpp>
#include <cuactor/service/batcher.hpp>
#include <cuactor/service/batching/rows.hpp>

namespace cuactor::detail {

/// One caller's input. Whoever claims it for a batch has to `answer` it.
class BatchInput final : public CancelState {
 public:
  BatchInput(std::unique_ptr<BatchReply> reply, SendOptions options, Clock::time_point due,
             std::shared_ptr<Wakeup> batcher)
      : CancelState(std::move(options),
                    {.cancelled = "the input was cancelled before its batch started",
                     .expired = "the input's deadline passed before its batch started"}),
        reply_(std::move(reply)),
        due_(due),
        batcher_(std::move(batcher)) {}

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

  void store(const void* values, std::size_t count) { reply_->store(values, count); }
  void answer(const Result<void>& outcome) {
    reply_->settle(outcome ? outcome : within("Batcher", outcome.error()));
  }

 private:
  void settle_withdrawn(const Error& error) override { answer(error); }
  void wake_actor() override { batcher_->notify(); }

  std::unique_ptr<BatchReply> reply_;
  Clock::time_point due_;
  std::shared_ptr<Wakeup> batcher_;
  PinnedRow row_;
  std::atomic<bool> filled_{false};
};

}  // namespace cuactor::detail
