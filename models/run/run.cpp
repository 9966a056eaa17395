#include <algorithm>
#include <utility>

#include <cuactor/base/async/current_streams.hpp>
#include <cuactor/base/async/when_all.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/queue/over_bound.hpp>
#include <cuactor/messages/tensor/storage.hpp>
#include <cuactor/models/run/inputs.hpp>
#include <cuactor/models/run/run.hpp>

namespace cuactor::detail::ir {

Run::Run(const std::shared_ptr<Session>& session, Goal goal, RunValues inputs,
         const SendOptions& options, Answer answer)
    : QueuedRun(options,
                {.cancelled = "the run was cancelled", .expired = "the run's deadline has passed"}),
      name_(session->file().name),
      queue_(session->queue()),
      strand_(session->make_strand()),
      answer_(std::move(answer)),
      session_(session),
      goal_(goal),
      inputs_(std::move(inputs)) {}

void Run::submit(const std::shared_ptr<Session>& session, Goal goal, RunValues inputs,
                 const SendOptions& options, Answer answer) {
  const auto run =
      std::make_shared<Run>(session, goal, std::move(inputs), options, std::move(answer));
  run->watch();
  // A run that is going to be refused must not add to the stream's queue.
  if (!run->is_closed() && run->queue_->has_room()) {
    run->take_snapshots();
  } else {
    run->withdraw(run->queue_->overloaded());
  }
  const Result<bool> starts = run->queue_->enter(run);
  if (!starts) {
    run->withdraw(starts.error());
  } else if (*starts) {
    run->advance(true);
  }
}

void Run::take_snapshots() {
  const OverBound over_bound;
  std::vector<Future<void>> copies;
  for (const auto& [id, input] : inputs_) {
    if (input->tensor.is_set()) {
      snapshots_[id] = session_->stream().uninitialized(input->dtype, input->shape);
      copies.push_back(copy_into(session_->stream(), *input, snapshots_[id]));
    }
  }
  if (!copies.empty()) {
    snapshots_taken_ = when_all(std::move(copies));
    queue_->count_until(snapshots_taken_);
  }
}

bool Run::has_lost_snapshots() const {
  return std::ranges::any_of(snapshots_, [](const auto& snapshot) {
    const auto& storage = Tensors::ref(snapshot.second).storage;
    return storage && storage->is_stale();
  });
}

// An attempt that failed may have left marks on what it uploaded, so each has values of its own.
RunValues Run::inputs_of_attempt() const {
  RunValues values;
  for (const auto& [id, input] : inputs_) {
    values[id] = std::make_shared<RunValue>(*input);
  }
  for (const auto& [id, snapshot] : snapshots_) {
    values[id]->tensor = snapshot;
  }
  return values;
}

void Run::start_in_background() {
  // This thread is ending another caller's run, whose current streams must not be handed on.
  CurrentStreams streams = current_streams();
  set_current_streams(nullptr);
  resume_after(Futures::settled<void>({}));
  set_current_streams(std::move(streams));
}

void Run::resume_after(Future<void> awaited) {
  Promise<void> turn(strand_);
  turn.state()->continue_with(
      [self = std::static_pointer_cast<Run>(shared_from_this())] { self->advance(false); });
  Futures::observe(std::move(awaited),
                   [turn = std::move(turn)](const Result<void>&) mutable { turn.settle({}); });
}

void Run::advance(bool is_callers_thread) {
  const OverBound over_bound;
  if (thrown_) {
    retry_or_fail(attempt_->first_failure(*std::exchange(thrown_, std::nullopt)));
    return;
  }
  if (!attempt_) {
    // The tensors themselves are no substitute, since the caller may have written them meanwhile.
    if (has_lost_snapshots()) {
      finish(failure(ErrorCode::device_lost,
                     "{}: the device has restarted since the run's inputs were copied", name_));
      return;
    }
    attempt_.emplace(*session_, *this, goal_, inputs_of_attempt(), !is_retry_);
  }
  Result<Wait> wait = guarded([&] { return Result<Wait>(attempt_->proceed(is_callers_thread)); });
  if (!wait) {
    thrown_ = wait.error();
    resume_after(attempt_->abandon());
  } else if (*wait) {
    resume_after(std::move(**wait));
  } else if (goal_ == Goal::warm_up) {
    goal_ = Goal::profile;
    attempt_.reset();
    start_in_background();
  } else {
    finish(guarded([&] { return Result<RunResult>(result()); }));
  }
}

void Run::retry_or_fail(Error error) {
  attempt_.reset();
  if (error.code == ErrorCode::out_of_memory && !std::exchange(is_retry_, true)) {
    const auto has_failed = [](const Future<void>& future) {
      return future.valid() && Futures::is_ready(future) && !future.get();
    };
    if (!has_failed(snapshots_taken_)) {
      resume_after(session_->dispatcher().drop_caches());
      return;
    }
    // A snapshot cannot be taken again. If it was ours that found no room, the next run should.
    if (std::ranges::any_of(snapshots_,
                            [&](const auto& each) { return has_failed(each.second.ready()); })) {
      static_cast<void>(session_->dispatcher().drop_caches());
    }
  }
  if (error.code == ErrorCode::invalid_argument) {
    error.message += unequal_named_axes(session_->file(), inputs_);
  }
  finish(within(name_, std::move(error)));
}

RunResult Run::result() const {
  if (goal_ != Goal::host_outputs && goal_ != Goal::device_outputs) {
    return {.steps = attempt_->steps()};
  }
  std::vector<std::string> names;
  std::vector<HostArray> arrays;
  std::vector<AnyTensor> tensors;
  for (const ValueRef& output : attempt_->outputs()) {
    names.push_back(session_->file().outputs[names.size()].name);
    if (goal_ == Goal::host_outputs) {
      arrays.push_back(output->host.value());
    } else {
      tensors.push_back(output->tensor);
    }
  }
  if (goal_ == Goal::host_outputs) {
    return {.on_host = {std::move(names), std::move(arrays)}};
  }
  return {.on_device = {std::move(names), std::move(tensors)}};
}

void Run::finish(Result<RunResult> outcome) {
  close();
  // First, so that whoever sees the answer finds the memory free, and a place for the next run.
  attempt_.reset();
  snapshots_.clear();
  inputs_.clear();
  session_.reset();
  queue_->leave();
  if (answer_) {
    std::exchange(answer_, nullptr)(std::move(outcome));
  }
}

void Run::settle_withdrawn(const Error& error) {
  std::exchange(answer_, nullptr)(within(name_, error));
}

}  // namespace cuactor::detail::ir
