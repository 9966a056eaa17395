#include <algorithm>
#include <utility>

#include <cuactor/actors/state/hosted_actors.hpp>
#include <cuactor/actors/stream/idle_backoff.hpp>
#include <cuactor/base/async/scheduler_hook.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/service/batching/driver.hpp>

namespace cuactor::detail {

BatchDriver::BatchDriver(const Device& device, const BatcherOptions& options, BatchRecipe recipe,
                         BatcherHandle::Model model)
    : device_(device),
      record_(&Handles::record(device)),
      input_shape_(options.input_shape),
      dtype_(recipe.dtype),
      row_bytes_(static_cast<std::size_t>(Layout::packed(input_shape_).count()) * size_of(dtype_)),
      max_delay_(options.max_delay),
      strand_(Handles::record(recipe.compute).strand()),
      queue_(*record_, options, row_bytes_),
      model_(std::make_shared<BatcherHandle::Model>(std::move(model))),
      recipe_(std::move(recipe)),
      scheduler_(*record_, queue_, options.max_batch, wakeup_) {
  unended_.enter();
}

Result<void> BatchDriver::prepare() {
  const std::uint64_t generation = record_->generation();
  CUACTOR_TRY(build(generation));
  rebuilds_.start(recipe_->compute.name(), generation);
  restarts_ = device_.on_restart([wakeup = wakeup_](const Stream& /*stream*/) {
    wakeup->notify();
    return Result<void>{};
  });
  wakeup_->notify();  // For a restart that came before the hook did.
  return {};
}

bool BatchDriver::submit(std::span<const std::byte> values, std::unique_ptr<BatchReply> reply,
                         const SendOptions& options, WhenFull when_full) {
  const auto input =
      std::make_shared<BatchInput>(std::move(reply), options, deadline_after(max_delay_), wakeup_);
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

void BatchDriver::dismiss() {
  if (!record_->is_inherited()) {
    rebuilds_.withdraw();
    forget_model();
    close(true);
  }
}

void BatchDriver::close(bool drain) {
  queue_.close(drain ? Phase::draining : Phase::cancelling, runtime_has_shut_down());
  wakeup_->notify();
}

void BatchDriver::wait_until_ended(Clock::time_point deadline) {
  if (SchedulerHook* scheduler = SchedulerHook::for_caller()) [[unlikely]] {
    scheduler->wait([this] { return unended_.is_empty(); }, deadline);
  }
  unended_.wait_until_empty(deadline);
}

void BatchDriver::end() {
  const Error died{ErrorCode::internal, "its actor died"};
  queue_.close(Phase::draining, died);
  scheduler_.catch_up();
  scheduler_.fail_waiting(died);
  scheduler_.fail_running(died);
  scheduler_.answer(all);
  scheduler_.use(nullptr, 0);
  restarts_.cancel();
  rebuilds_.withdraw();
  recipe_.reset();
  queue_.rows().release();
  forget_model();
  unended_.leave();
}

Result<void> BatchDriver::check(std::span<const std::byte> values) const {
  CUACTOR_TRY(record_->status());
  if (values.size() != row_bytes_) {
    return invalid("the input has {} elements, but input_shape {} has {}",
                   values.size() / size_of(dtype_), input_shape_, row_bytes_ / size_of(dtype_));
  }
  return {};
}

bool BatchDriver::stays_awake(Clock::duration waited) const {
  const Waiting waiting = record_->options().waiting;
  return !IdleBackoff(waiting).may_sleep(waited) ||
         (waiting == Waiting::adaptive && scheduler_.running() == BatchGraphs::depth &&
          waited < std::chrono::milliseconds(1));
}

Poller::Step BatchDriver::step() {
  const bool has_news = wakeup_->take_news() || scheduler_.has_answers();
  if ((has_news || Clock::now() >= due_) && advance() != Phase::open && scheduler_.is_idle()) {
    return Step::ended;
  }
  return has_news ? Step::progressed : Step::waiting;
}

Clock::duration BatchDriver::choose_pause(Clock::duration waited) {
  if (scheduler_.has_answers() || stays_awake(waited)) {
    return keep_spinning;
  }
  return due_ == Clock::time_point::max() ? until_woken : due_ - Clock::now();
}

Phase BatchDriver::advance() {
  using namespace std::chrono_literals;
  const Phase phase = scheduler_.catch_up();
  const std::uint64_t generation = record_->generation();
  due_ = Clock::time_point::max();
  if (const Result<void> open = phase < Phase::cancelling ? record_->status() : queue_.reason();
      !open) {
    scheduler_.fail_waiting(open.error());
  } else if (scheduler_.has_graphs_of(generation)) {
    due_ = scheduler_.launch(phase != Phase::open);
  } else if (scheduler_.running() == 0) {
    due_ = phase == Phase::open ? rebuilds_.due(generation) : Clock::time_point::max();
    if (scheduler_.has_waiting() || Clock::now() >= due_) {
      recover(generation);
    }
  }
  scheduler_.answer(4);
  if (scheduler_.has_waiting()) {
    due_ = std::min(due_, Clock::now() + 100ms);  // Nothing notifies it when the device is lost.
  }
  return phase;
}

void BatchDriver::recover(std::uint64_t generation) {
  scheduler_.answer(all);
  if (record_->supervision().restarting_since()) {
    due_ = Clock::now() + std::chrono::milliseconds(1);
    return;
  }
  if (const Result<void> built = build(generation)) {
    rebuilds_.report(generation, built);
  } else if (generation == record_->generation()) {  // Otherwise another restart is to blame.
    rebuilds_.report(generation, built);  // First, so that whoever sees an input fail finds why.
    record_->log().error(within("Batcher", built.error()).message);
    scheduler_.fail_waiting(built.error());
  }
  due_ = Clock::now();
}

Result<void> BatchDriver::build(std::uint64_t generation) {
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

void BatchDriver::forget_model() {
  std::shared_ptr<BatcherHandle::Model> forgotten;  // Outlives the lock.
  std::unique_lock lock(model_mutex_, std::try_to_lock);
  if (!lock.owns_lock()) {
    Strand::step_aside();  // The model may be waiting for a continuation behind this one.
    lock.lock();
  }
  forgotten.swap(model_);
}

}  // namespace cuactor::detail
