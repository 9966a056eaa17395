#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/queue/over_bound.hpp>
#include <cuactor/messages/request/request_label.hpp>
#include <cuactor/models/run/inputs.hpp>
#include <cuactor/models/run/run.hpp>

namespace cuactor::detail::ir {

Run::Run(const std::shared_ptr<Session>& session, RunOrder order, Answer answer)
    : strand_(session->make_strand()),
      session_(session),
      order_(std::move(order)),
      answer_(std::move(answer)) {}

void Run::start(const std::shared_ptr<Session>& session, RunOrder order, Answer answer) {
  std::make_shared<Run>(session, std::move(order), std::move(answer))->advance(true);
}

// An attempt that failed may have left marks on what it uploaded, so each has values of its own.
RunValues Run::inputs_of_attempt() const {
  RunValues values;
  for (const auto& [id, input] : order_.inputs) {
    values[id] = std::make_shared<RunValue>(*input);
  }
  order_.snapshots.replace_in(values);
  return values;
}

void Run::resume_after(Future<void> awaited) {
  Promise<void> turn(strand_);
  turn.state()->continue_with([self = shared_from_this()] { self->advance(false); });
  Futures::observe(std::move(awaited),
                   [turn = std::move(turn)](const Result<void>&) mutable { turn.settle({}); });
}

void Run::advance(bool is_callers_thread) {
  const OverBound over_bound;
  if (thrown_) {
    retry_or_fail(attempt_->first_failure(*std::exchange(thrown_, std::nullopt)));
    return;
  }
  const bool is_new = !attempt_;
  if (is_new) {
    attempt_.emplace(*session_, order_.cancel.get(), order_.goal, inputs_of_attempt(), !is_retry_);
  }
  Result<Wait> wait = guarded([&]() -> Result<Wait> {
    // The tensors themselves are no substitute, since the caller may have written them meanwhile.
    if (is_new && order_.snapshots.are_lost()) {
      return Error{ErrorCode::device_lost,
                   "the device has restarted since the run's inputs were copied"};
    }
    std::optional<RequestLabel> label;
    if (!order_.label.empty()) {
      label.emplace(order_.label);
    }
    return attempt_->proceed(is_callers_thread, order_.label);
  });
  if (!wait) {
    thrown_ = wait.error();
    resume_after(attempt_->abandon());
  } else if (*wait) {
    resume_after(std::move(**wait));
  } else if (order_.goal == Goal::warm_up) {
    order_.goal = Goal::profile;
    end_attempt();
    resume_after(Futures::settled<void>({}));
  } else {
    finish(guarded([&] { return Result<RunResult>(result()); }));
  }
}

void Run::end_attempt() {
  has_sent_ = has_sent_ || (attempt_ && attempt_->has_sent());
  attempt_.reset();
}

void Run::retry_or_fail(Error error) {
  end_attempt();
  if (error.code == ErrorCode::out_of_memory && !std::exchange(is_retry_, true)) {
    if (!order_.snapshots.has_failed()) {
      resume_after(session_->dispatcher().drop_caches());
      return;
    }
    // A snapshot cannot be taken again. If it was ours that found no room, the next run should.
    if (order_.snapshots.lacks_memory()) {
      static_cast<void>(session_->dispatcher().drop_caches());
    }
  }
  if (error.code == ErrorCode::invalid_argument) {
    error.message += unequal_named_axes(session_->file(), order_.inputs);
  }
  finish(std::move(error));
}

RunResult Run::result() const {
  const bool is_for_host = order_.goal == Goal::host_outputs || order_.goal == Goal::batch_outputs;
  if (!is_for_host && order_.goal != Goal::device_outputs) {
    return {.steps = attempt_->steps()};
  }
  std::vector<std::string> names;
  std::vector<HostArray> arrays;
  std::vector<AnyTensor> tensors;
  for (const ValueRef& output : attempt_->outputs()) {
    names.push_back(session_->file().outputs[names.size()].name);
    if (is_for_host) {
      arrays.push_back(output->host.value());
    } else {
      tensors.push_back(output->tensor);
    }
  }
  if (is_for_host) {
    return {.on_host = {std::move(names), std::move(arrays)}};
  }
  return {.on_device = {std::move(names), std::move(tensors)}};
}

void Run::finish(Result<RunResult> outcome) {
  // First, so that whoever sees the answer finds the memory free.
  end_attempt();
  order_ = {};
  session_.reset();
  std::exchange(answer_, nullptr)(std::move(outcome), has_sent_);
}

}  // namespace cuactor::detail::ir
