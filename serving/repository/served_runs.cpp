// The way of a run through a `ServedVersion`.

#include <algorithm>
#include <utility>
#include <variant>

#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/cancel_state.hpp>
#include <cuactor/serving/repository/run_errors.hpp>
#include <cuactor/serving/repository/served_version.hpp>

namespace cuactor::detail::serving {
namespace {

/// Whether a client takes the code to mean that the run is safe to send elsewhere.
bool says_it_never_ran(ErrorCode code) {
  return code == ErrorCode::overloaded || code == ErrorCode::unavailable ||
         code == ErrorCode::shut_down;
}

bool is_host_input(const ModelInput& input) {
  return std::holds_alternative<HostArray>(input.value);
}

}  // namespace

struct ServedVersion::Run {
  Promise<ModelOutputs> promise;
  std::vector<ModelInput> inputs{};
  SendOptions options{};
  Clock::time_point start = Clock::now();
  /// Those of the version, when the run went to the model.
  std::uint64_t generation = 0;
  std::uint64_t stalls = 0;
  /// Whether the device has failed or stalled while the model had it.
  bool is_suspect = false;
};

/// Lets the deadline and the stop token end a run's wait.
class ServedVersion::HeldRun final : public CancelState {
 public:
  HeldRun(std::shared_ptr<ServedVersion> version, RunRef run, std::uint64_t arrival)
      : CancelState(run->options, {.cancelled = "the run was cancelled",
                                   .expired = "the run's deadline has passed"}),
        version_(std::move(version)),
        run_(std::move(run)),
        arrival_(arrival) {}

  [[nodiscard]] const RunRef& run() const { return run_; }

 private:
  void settle_withdrawn(const Error& error) override {
    {
      const std::scoped_lock lock(version_->mutex_);
      version_->held_.erase(arrival_);
    }
    version_->finish(*run_, within(version_->label_, error));
  }
  void wake_actor() override {}

  std::shared_ptr<ServedVersion> version_;
  RunRef run_;
  std::uint64_t arrival_;
};

std::optional<Future<ModelOutputs>> ServedVersion::start_run(std::vector<ModelInput>& inputs,
                                                             const SendOptions& options) {
  // A strand for each, so that one caller's slow continuation delays no other caller.
  const auto run = std::make_shared<Run>(
      Run{.promise = Promise<ModelOutputs>(std::make_shared<Strand>(continuations_)),
          .options = options});
  Future<ModelOutputs> future = Futures::of(run->promise);
  Lock lock(mutex_);
  if (is_closed_) {
    return std::nullopt;
  }
  if (const Result<void> room = admit(); !room) {
    lock.unlock();
    run->promise.settle(room.error());
    return future;
  }
  run->inputs = std::move(inputs);
  ++unanswered_;
  route(lock, run);
  return future;
}

Result<void> ServedVersion::admits() {
  const std::scoped_lock lock(mutex_);
  return is_refusing_ ? refusal() : admit();
}

Error ServedVersion::refusal() const {
  return caused_by(ErrorCode::unavailable, label_ + " cannot answer",
                   std::make_shared<const Error>(*trouble_));
}

// The model's own bound, so that all held runs find room there when it is back.
Result<void> ServedVersion::admit() {
  const ModelOptions& options = settings_.options;
  if (unanswered_ < options.most_running ||
      unanswered_ - options.most_running < options.most_waiting) {
    return {};
  }
  counters_.count(ErrorCode::overloaded, {});
  return failure(ErrorCode::overloaded,
                 "{}: its queue is full, with {} runs that have no answer (most_running + "
                 "most_waiting)",
                 label_, unanswered_);
}

void ServedVersion::route(Lock& lock, const RunRef& run) {
  if (is_refusing_) {
    Error error = refusal();
    lock.unlock();
    finish(*run, std::move(error));
  } else if (can_answer()) {
    send(lock, run);
  } else {
    keep(lock, run);
  }
}

void ServedVersion::send(Lock& lock, const RunRef& run) {
  const std::shared_ptr<ModelInstance> instance = instance_;
  instance->users().enter();
  run->generation = generation_;
  run->stalls = stalls_;
  lock.unlock();
  instance->users().enter();  // The run can be answered before `Model::run` has returned.
  Futures::observe(instance->model().run(run->inputs, run->options),
                   [self = shared_from_this(), run, instance](Result<ModelOutputs> answer) {
                     self->take_answer(run, *instance, std::move(answer));
                     instance->users().leave();
                   });
  instance->users().leave();
}

void ServedVersion::keep(Lock& lock, const RunRef& run) {
  const std::uint64_t arrival = ++arrivals_;
  lock.unlock();
  const auto held = std::make_shared<HeldRun>(shared_from_this(), run, arrival);
  held->watch();
  lock.lock();
  if (!held->is_closed()) {
    held_.emplace(arrival, held);
  }
  const bool has_changed = is_refusing_ || can_answer();
  lock.unlock();
  if (has_changed) {
    release_held();
  }
}

void ServedVersion::release_held() {
  Lock lock(mutex_);
  while (!held_.empty() && (is_refusing_ || can_answer())) {
    std::shared_ptr<HeldRun> held = std::move(held_.extract(held_.begin()).mapped());
    lock.unlock();
    if (const Result<void> claimed = held->claim(); !claimed) {
      held->withdraw(claimed.error());
    } else {
      lock.lock();
      route(lock, held->run());
    }
    held.reset();
    lock.lock();
  }
}

void ServedVersion::refuse(const Error& reason) {
  Lock lock(mutex_);
  trouble_ = reason;
  is_refusing_ = true;
  lock.unlock();
  release_held();
}

// This runs inside the model, perhaps under a lock, so it must not call the model.
void ServedVersion::take_answer(const RunRef& run, const ModelInstance& instance,
                                Result<ModelOutputs> answer) {
  if (answer) {
    finish(*run, std::move(answer));
    return;
  }
  answer = named_by_label(answer.error(), label_, file_);
  const ErrorCode code = answer.error().code;
  const bool is_second_try = run->is_suspect;
  Lock lock(mutex_);
  run->is_suspect = is_second_try || code == ErrorCode::device_lost || stalls_ != run->stalls ||
                    instance.generation() != run->generation;
  lock.unlock();

  // A model tries again after a restart by itself. But on a lost device it cannot.
  if (code == ErrorCode::device_lost && !instance.is_open() && !is_second_try &&
      settings_.options.batching.most_retries > 0 &&
      std::ranges::all_of(run->inputs, is_host_input)) {
    ThreadPool::for_continuations().post([self = shared_from_this(), run] {
      Lock again(self->mutex_);
      ++self->counters_.earlier.retries;
      self->route(again, run);
    });
  } else {
    finish(*run, std::move(answer));
  }
}

void ServedVersion::finish(Run& run, Result<ModelOutputs> answer) {
  if (!answer && run.is_suspect && says_it_never_ran(answer.error().code)) {
    answer =
        caused_by(ErrorCode::device_lost, label_ + ": the device failed or stalled under the run",
                  std::make_shared<const Error>(answer.error()));
  }
  run.inputs.clear();
  const std::chrono::nanoseconds time = Clock::now() - run.start;
  // First, so that whoever sees the answer finds it counted, and room for the next run.
  Lock lock(mutex_);
  counters_.count(answer ? std::nullopt : std::optional(answer.error().code), time);
  --unanswered_;
  ++answering_;
  lock.unlock();
  run.promise.settle(std::move(answer));
  lock.lock();
  if (--answering_ == 0 && unanswered_ == 0 && drained_) {
    const std::function<void()> drained = std::exchange(drained_, nullptr);
    lock.unlock();
    drained();
  }
}

}  // namespace cuactor::detail::serving
