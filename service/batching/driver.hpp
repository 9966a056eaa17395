#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/gate.hpp>
#include <cuactor/service/batching/batcher_actor.hpp>
#include <cuactor/service/batching/rebuilds.hpp>
#include <cuactor/service/batching/scheduler.hpp>

namespace cuactor::detail {

/// The part of a batcher that outlives its actor, and that actor's life: when it works and rests,
/// follows the device through restarts, and ends. Handles point here.
class BatchDriver final : public BatcherWork {
 public:
  BatchDriver(const Device& device, const BatcherOptions& options, BatchRecipe recipe,
              BatcherHandle::Model model);

  /// Before there is an actor.
  Result<void> prepare();

  // For handles, on any thread.

  [[nodiscard]] const std::shared_ptr<Strand>& strand() const { return strand_; }
  [[nodiscard]] BatcherStatistics statistics() const {
    return record_->is_inherited() ? BatcherStatistics{} : scheduler_.statistics();
  }

  bool submit(std::span<const std::byte> values, std::unique_ptr<BatchReply> reply,
              const SendOptions& options, WhenFull when_full);

  /// When the last handle is gone, and with it perhaps what the model refers to.
  void dismiss();
  void close(bool drain) override;
  void wait_until_ended(Clock::time_point deadline) override;

  // For the actor.

  ActorRef& actor() override { return *actor_; }

  void end() override;

 private:
  static constexpr std::size_t all = std::numeric_limits<std::size_t>::max();
  [[nodiscard]] Result<void> check(std::span<const std::byte> values) const;

  /// Under full load, the time that it takes to wake is missing from the callers' turn.
  [[nodiscard]] bool stays_awake(Clock::duration waited) const;
  Wakeup& wakeup() override { return *wakeup_; }

  Step step() override;
  Clock::duration choose_pause(Clock::duration waited) override;
  Phase advance();

  /// Inputs stay in the queue meanwhile, where their deadlines and stop tokens reach them.
  void recover(std::uint64_t generation);
  Result<void> build(std::uint64_t generation);
  void forget_model();

  Device device_;
  DeviceRecord* record_;
  Dims input_shape_;
  DType dtype_;
  std::size_t row_bytes_;
  std::chrono::microseconds max_delay_;
  std::shared_ptr<Strand> strand_;
  /// Shared with timers and futures, which may outlive the batcher.
  std::shared_ptr<ActorRef> actor_ = std::make_shared<ActorRef>();
  std::shared_ptr<Wakeup> wakeup_ =
      std::make_shared<Wakeup>([actor = actor_] { actor->send(Turn{}); });
  InputQueue queue_;

  std::recursive_mutex model_mutex_;
  std::shared_ptr<BatcherHandle::Model> model_;

  /// Empty once the actor has ended.
  Gate unended_;

  // The actor's own.
  std::optional<BatchRecipe> recipe_;
  BatchScheduler scheduler_;
  Subscription restarts_;
  BatchRebuilds rebuilds_{*record_};
  Clock::time_point due_ = Clock::time_point::max();
};

}  // namespace cuactor::detail
