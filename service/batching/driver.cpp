#include <algorithm>
#include <utility>

#include <cuactor/actors/state/hosted_actors.hpp>
#include <cuactor/actors/stream/idle_backoff.hpp>
#include <cuactor/base/async/scheduler_hook.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/service/batching/driver.hpp>

namespace cuactor::detail {

BatchDriver::BatchDriver(DeviceRecord& device, BatchPolicy policy,
                         std::shared_ptr<BatchRunner> runner,
                         std::shared_ptr<BatchCounters> counters)
    : device_(device.shared_from_this()),
      policy_(std::move(policy)),
      runner_(std::move(runner)),
      counters_(std::move(counters)) {}

void BatchDriver::start_without_actor() {
  const auto spawn_nothing = [](caf::actor_system& /*system*/) { return Result<void>{}; };
  if (!device_->hosted_actors().start(shared_from_this(), spawn_nothing)) {
    close(false);
  }
}

Result<void> BatchDriver::start_actor() {
  if (has_actor_) {
    return {};
  }
  std::unique_lock lock(starting_);
  if (has_actor_) {
    return {};
  }
  unended_.enter();
  Result<void> started = guarded([&] { return spawn_batcher(*device_, shared_from_this()); });
  if (started) {
    has_actor_ = true;
    return {};
  }
  unended_.leave();
  // Nobody else would answer these. The next input tries again.
  const BatchInputs stranded = queue_.take().arrivals;
  lock.unlock();
  for (const auto& input : stranded) {
    input->leave();
    input->withdraw(started.error());
  }
  return started;
}

bool BatchDriver::submit(const std::shared_ptr<BatchInput>& input, WhenFull when_full,
                         const std::function<Result<void>()>& fill) {
  const Result<bool> is_lone =
      guarded([&] { return queue_.enter(input, when_full, may_be_lone(*input)); });
  if (!is_lone) {
    input->withdraw(is_lone.error());
    return false;
  }
  const Result<void> filled = guarded([&] {
    input->watch();
    return fill();
  });
  if (filled) {
    input->set_filled();
  } else {
    input->withdraw(filled.error());
  }
  if (*is_lone) {
    launch_lone(input);
  } else if (start_actor()) {
    wakeup_->notify();
  }
  return filled.has_value();
}

bool BatchDriver::may_be_lone(const BatchInput& input) const {
  const BatchInput::Traits& traits = input.traits();
  return policy_.runner_takes_singles &&
         (policy_.max_delay.count() == 0 || traits.kind.empty() ||
          traits.rows >= traits.most_rows) &&
         runner_->is_ready(device_->generation());
}

void BatchDriver::launch_lone(const std::shared_ptr<BatchInput>& input) {
  BatchAttempts::Launched launched = attempts_.launch({input}, false);
  if (!launched.batch) {
    queue_.end_lone(nullptr);
    return;
  }
  unended_.enter();
  auto finish = [self = shared_from_this(),
                 batch = std::move(launched.batch)](const Result<void>& outcome) mutable {
    // The driver goes first, so that whoever sees the answer and drops it finds its memory free.
    const BatchAttempts::Verdict verdict =
        std::exchange(self, nullptr)->finish_lone(*batch, outcome);
    for (const auto& answered : verdict.answered) {
      answered->answer(verdict.outcome);
    }
  };
  Futures::observe(std::move(launched.done), std::move(finish));
}

BatchAttempts::Verdict BatchDriver::finish_lone(const Batch& batch, const Result<void>& outcome) {
  const std::shared_ptr<BatchInput>& input = batch.inputs.front();
  BatchAttempts::Verdict verdict = attempts_.finish(batch, outcome);
  if (!verdict.repeats.empty() && start_actor()) {
    queue_.end_lone(input);
  } else {
    input->leave();
    queue_.end_lone(nullptr);
    verdict.answered = batch.inputs;
  }
  unended_.leave();
  return verdict;
}

void BatchDriver::dismiss() {
  if (!device_->is_inherited()) {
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
  runner_->end();
  unended_.leave();
}

bool BatchDriver::stays_awake(Clock::duration waited) const {
  const Waiting waiting = device_->options().waiting;
  return !IdleBackoff(waiting).may_sleep(waited) ||
         (waiting == Waiting::adaptive && scheduler_.running() >= batch_depth &&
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
  const std::uint64_t generation = device_->generation();
  due_ = Clock::time_point::max();
  if (const Result<void> open = phase < Phase::cancelling ? device_->status() : queue_.reason();
      !open) {
    scheduler_.fail_waiting(open.error());
  } else if (runner_->is_ready(generation)) {
    due_ = scheduler_.launch(phase != Phase::open);
  } else if (scheduler_.running() == 0) {
    due_ = phase == Phase::open ? runner_->rebuild_due(generation) : Clock::time_point::max();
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
  if (device_->supervision().restarting_since()) {
    due_ = Clock::now() + std::chrono::milliseconds(1);
    return;
  }
  if (const Result<void> built = runner_->rebuild(generation); !built) {
    scheduler_.fail_waiting(built.error());
  }
  due_ = Clock::now();
}

}  // namespace cuactor::detail
