#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include <cuactor/actors/stream/idle_backoff.hpp>
#include <cuactor/base/async/scheduler_hook.hpp>
#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/gate.hpp>
#include <cuactor/service/batching/batcher_actor.hpp>
#include <cuactor/service/batching/scheduler.hpp>

namespace cuactor::detail {

/// The part of a batcher that outlives its actor, and that actor's life: when it works and rests,
/// follows the device through restarts, and ends. Handles point here.
class BatchDriver final : public BatcherWork {
 public:
  BatchDriver(const Device& device, const BatcherOptions& options, BatchRecipe recipe,
              BatcherHandle::Model model)
      : device_(device),
        record_(&Handles::record(device)),
        input_shape_(options.input_shape),
        dtype_(recipe.dtype),
        row_bytes_(static_cast<std::size_t>(Layout::packed(input_shape_).count()) *
                   size_of(dtype_)),
        max_delay_(options.max_delay),
        strand_(Handles::record(recipe.compute).strand()),
        queue_(*record_, options, row_bytes_),
        model_(std::make_shared<BatcherHandle::Model>(std::move(model))),
        recipe_(std::move(recipe)),
        scheduler_(*record_, queue_, options.max_batch, wakeup_) {
    unended_.enter();
  }

  /// Before there is an actor.
  Result<void> prepare() {
    CUACTOR_TRY(build(record_->generation()));
    restarts_ = device_.on_restart([wakeup = wakeup_](const Stream& /*stream*/) {
      wakeup->notify();
      return Result<void>{};
    });
    return {};
  }

  // For handles, on any thread.

  [[nodiscard]] const std::shared_ptr<Strand>& strand() const { return strand_; }
  [[nodiscard]] BatcherStatistics statistics() const {
    return record_->is_inherited() ? BatcherStatistics{} : scheduler_.statistics();
  }

  bool submit(std::span<const std::byte> values, std::unique_ptr<BatchReply> reply,
              const SendOptions& options, WhenFull when_full) {
    const auto input = std::make_shared<BatchInput>(std::move(reply), options,
                                                    deadline_after(max_delay_), wakeup_);
    if (const Result<void> checked = check(values); !checked) {
      input->withdraw(checked.error());
      return false;
    }
    const Result<void> admitted = guarded([&] { return queue_.admit(input, values, when_full); });
    if (!admitted) {
      input->withdraw(admitted.error());
    }
    wakeup_->notify();
    return admitted.has_value();
  }

  /// When the last handle is gone, and with it perhaps what the model refers to.
  void dismiss() {
    if (!record_->is_inherited()) {
      forget_model();
      close(true);
    }
  }

  void close(bool drain) override {
    queue_.close(drain ? Phase::draining : Phase::cancelling,
                 {ErrorCode::shut_down, "the runtime has shut down"});
    wakeup_->notify();
  }

  void wait_until_ended(Clock::time_point deadline) override {
    if (SchedulerHook* scheduler = SchedulerHook::for_caller()) [[unlikely]] {
      scheduler->wait([this] { return unended_.is_empty(); }, deadline);
    }
    unended_.wait_until_empty(deadline);
  }

  // For the actor.

  ActorRef& actor() override { return *actor_; }

  void end() override {
    const Error died{ErrorCode::internal, "its actor died"};
    queue_.close(Phase::draining, died);
    scheduler_.catch_up();
    scheduler_.fail_waiting(died);
    scheduler_.fail_running(died);
    scheduler_.answer(all);
    scheduler_.use(nullptr, 0);
    restarts_.cancel();
    recipe_.reset();
    queue_.rows().release();
    forget_model();
    unended_.leave();
  }

 private:
  static constexpr std::size_t all = std::numeric_limits<std::size_t>::max();

  [[nodiscard]] Result<void> check(std::span<const std::byte> values) const {
    CUACTOR_TRY(record_->status());
    if (values.size() != row_bytes_) {
      return invalid("the input has {} elements, but input_shape {} has {}",
                     values.size() / size_of(dtype_), input_shape_, row_bytes_ / size_of(dtype_));
    }
    return {};
  }

  /// Under full load, the time that it takes to wake is missing from the callers' turn.
  [[nodiscard]] bool stays_awake(Clock::duration waited) const {
    const Waiting waiting = record_->options().waiting;
    return !IdleBackoff(waiting).may_sleep(waited) ||
           (waiting == Waiting::adaptive && scheduler_.running() == BatchGraphs::depth &&
            waited < std::chrono::milliseconds(1));
  }

  Wakeup& wakeup() override { return *wakeup_; }

  Step step() override {
    const bool has_news = wakeup_->take_news() || scheduler_.has_answers();
    if ((has_news || Clock::now() >= due_) && advance() != Phase::open && scheduler_.is_idle()) {
      return Step::ended;
    }
    return has_news ? Step::progressed : Step::waiting;
  }

  Clock::duration choose_pause(Clock::duration waited) override {
    if (scheduler_.has_answers() || stays_awake(waited)) {
      return keep_spinning;
    }
    return due_ == Clock::time_point::max() ? until_woken : due_ - Clock::now();
  }

  Phase advance() {
    using namespace std::chrono_literals;
    const Phase phase = scheduler_.catch_up();
    const std::uint64_t generation = record_->generation();
    due_ = Clock::time_point::max();
    if (const Result<void> open = phase < Phase::cancelling ? record_->status() : queue_.reason();
        !open) {
      scheduler_.fail_waiting(open.error());
    } else if (scheduler_.has_graphs_of(generation)) {
      due_ = scheduler_.launch(phase != Phase::open);
    } else if (scheduler_.running() == 0 &&
               (scheduler_.has_waiting() || (phase == Phase::open && generation != attempted_))) {
      recover(generation);
    }
    scheduler_.answer(4);
    if (scheduler_.has_waiting()) {
      due_ = std::min(due_, Clock::now() + 100ms);  // Nothing notifies it when the device is lost.
    }
    return phase;
  }

  /// Inputs stay in the queue meanwhile, where their deadlines and stop tokens reach them.
  void recover(std::uint64_t generation) {
    scheduler_.answer(all);
    if (record_->supervision().restarting_since()) {
      due_ = Clock::now() + std::chrono::milliseconds(1);
      return;
    }
    if (const Result<void> built = build(generation);
        !built && generation == record_->generation()) {
      record_->log().error(within("Batcher", built.error()).message);
      scheduler_.fail_waiting(built.error());
    }
    due_ = Clock::now();
  }

  Result<void> build(std::uint64_t generation) {
    attempted_ = generation;
    scheduler_.use(nullptr, 0);
    auto graphs = std::make_unique<BatchGraphs>(*recipe_);
    CUACTOR_TRY(graphs->build([this](const Recorder& to, TensorRef batch) {
      const std::scoped_lock lock(model_mutex_);
      const auto model = model_;  // It may drop the last handle.
      if (!model) {
        throw Exception({ErrorCode::stale_handle,
                         "the device restarted, and the model went with the last handle"});
      }
      return (*model)(to, std::move(batch));
    }));
    scheduler_.use(std::move(graphs), generation);
    return {};
  }

  void forget_model() {
    std::shared_ptr<BatcherHandle::Model> forgotten;  // Outlives the lock.
    std::unique_lock lock(model_mutex_, std::try_to_lock);
    if (!lock.owns_lock()) {
      Strand::step_aside();  // The model may be waiting for a continuation behind this one.
      lock.lock();
    }
    forgotten.swap(model_);
  }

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
  /// The latest generation for which graphs were built, or failed to be.
  std::uint64_t attempted_ = 0;
  Clock::time_point due_ = Clock::time_point::max();
};

}  // namespace cuactor::detail
