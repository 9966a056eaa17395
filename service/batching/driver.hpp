#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>

#include <cuactor/base/gate.hpp>
#include <cuactor/service/batching/batcher_actor.hpp>
#include <cuactor/service/batching/scheduler.hpp>

namespace cuactor::detail {

/// The part of a batcher that outlives its actor, and that actor's life: when it starts, works and
/// rests, follows the device through restarts, and ends. Handles point here.
class BatchDriver final : public BatcherWork, public std::enable_shared_from_this<BatchDriver> {
 public:
  BatchDriver(DeviceRecord& device, BatchPolicy policy, std::shared_ptr<BatchRunner> runner,
              std::shared_ptr<BatchCounters> counters);

  // For handles, on any thread.

  /// What makes the actor look at its runner again.
  [[nodiscard]] const std::shared_ptr<Wakeup>& alarm() const { return wakeup_; }
  /// Unless it has one. Otherwise the first input that has to wait starts it.
  Result<void> start_actor();
  /// In place of that. It lets a shutdown close the queue and wait for a lone input.
  void start_without_actor();

  [[nodiscard]] BatchTotals totals() const {
    return device_->is_inherited() ? BatchTotals{} : counters_->totals();
  }
  [[nodiscard]] QueueLoad load() { return device_->is_inherited() ? QueueLoad{} : queue_.load(); }

  /// Says whether the input was accepted. If not, it has failed. `fill` gives it its values once it
  /// has room. That is on this thread and under no lock, so that callers copy side by side.
  bool submit(const std::shared_ptr<BatchInput>& input, WhenFull when_full,
              const std::function<Result<void>()>& fill);

  /// When the last handle is gone.
  void dismiss();
  void close(bool drain) override;
  void wait_until_ended(Clock::time_point deadline) override;

  // For the actor.

  ActorRef& actor() override { return *actor_; }

  void end() override;

 private:
  static constexpr std::size_t all = std::numeric_limits<std::size_t>::max();

  [[nodiscard]] bool may_be_lone(const BatchInput& input) const;
  void launch_lone(const std::shared_ptr<BatchInput>& input);
  /// Gives what is left to answer.
  BatchAttempts::Verdict finish_lone(const Batch& batch, const Result<void>& outcome);

  /// Under full load, the time that it takes to wake is missing from the callers' turn.
  [[nodiscard]] bool stays_awake(Clock::duration waited) const;
  Wakeup& wakeup() override { return *wakeup_; }

  Step step() override;
  Clock::duration choose_pause(Clock::duration waited) override;
  Phase advance();

  /// Inputs stay in the queue meanwhile, where their deadlines and stop tokens reach them.
  void recover(std::uint64_t generation);

  std::shared_ptr<DeviceRecord> device_;
  BatchPolicy policy_;
  std::shared_ptr<BatchRunner> runner_;
  std::shared_ptr<BatchCounters> counters_;
  BatchAttempts attempts_{*device_, policy_, *runner_, *counters_};
  /// Shared with timers and futures, which may outlive the batcher.
  std::shared_ptr<ActorRef> actor_ = std::make_shared<ActorRef>();
  std::shared_ptr<Wakeup> wakeup_ =
      std::make_shared<Wakeup>([actor = actor_] { actor->send(Turn{}); });
  InputQueue queue_{*device_, policy_, *counters_, wakeup_};

  std::mutex starting_;
  std::atomic<bool> has_actor_{false};
  /// The actor, and the lone input.
  Gate unended_;

  // The actor's own.
  BatchScheduler scheduler_{policy_, queue_, *runner_, attempts_, wakeup_};
  Clock::time_point due_ = Clock::time_point::max();
};

}  // namespace cuactor::detail
