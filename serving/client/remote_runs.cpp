#include <algorithm>
#include <chrono>
#include <optional>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/cancel_state.hpp>
#include <cuactor/serving/client/call_errors.hpp>
#include <cuactor/serving/client/remote_runs.hpp>
#include <cuactor/serving/client/requests.hpp>

namespace cuactor::detail::serving {
namespace {

constexpr std::chrono::milliseconds time_between_outage_looks{100};
constexpr std::chrono::milliseconds least_resend_pause{20};
constexpr std::chrono::milliseconds most_resend_pause{1000};
/// A larger answer is copied out on another thread, so that it holds up no other call.
constexpr std::size_t small_answer_bytes = std::size_t{64} << 10U;

}  // namespace

/// It can be withdrawn until its answer is read, and every failure withdraws it.
class RemoteRuns::Run final : public CancelState {
 public:
  Run(std::shared_ptr<RemoteRuns> owner, const grpc::ByteBuffer& request,
      const SendOptions& options)
      : CancelState(options, {.cancelled = "the run was cancelled",
                              .expired = "the run's deadline passed before its answer came"}),
        outgoing{.channel = owner->remote_.retrying,
                 .method = "ModelInfer",
                 .request = request,
                 .deadline = options.deadline,
                 .waits_for_node = true},
        owner_(std::move(owner)),
        bytes_(request.Length()) {}

  [[nodiscard]] Future<ModelOutputs> future() const { return Futures::of(promise_); }

  void answer(const grpc::ByteBuffer& response) {
    const Remote& remote = owner_->remote_;
    Result<ModelOutputs> outputs =
        read_outputs(response, remote.signature, remote.options.most_message_bytes);
    if (const Result<void> claimed = outputs ? claim() : outputs.error(); !claimed) {
      withdraw(claimed.error());
    } else {
      settle(std::move(outputs));
    }
  }

  // These are for the `CallLoop`'s thread.
  OutgoingCall outgoing;
  const Clock::time_point began = Clock::now();
  std::optional<Clock::time_point> first_resend;
  std::weak_ptr<grpc::ClientContext> call;
  Runs* list = nullptr;
  Runs::iterator place;

 private:
  /// The room comes back first, so that a caller who sends its next run at once finds it.
  void settle(Result<ModelOutputs> result) {
    owner_->give_room_back(bytes_);
    promise_.settle(std::move(result));
  }

  void settle_withdrawn(const Error& error) override { settle(owner_->named(error)); }

  void wake_actor() override {
    CallLoop::of_process().post([self = std::static_pointer_cast<Run>(shared_from_this())] {
      self->owner_->remove(*self);
      self->owner_->send_waiting();
    });
  }

  std::shared_ptr<RemoteRuns> owner_;
  std::size_t bytes_;
  Promise<ModelOutputs> promise_{nullptr};
};

Error RemoteRuns::named(Error error) const {
  return within("RemoteModel " + printable(remote_.model.name), std::move(error));
}

Result<Future<ModelOutputs>> RemoteRuns::start(const std::vector<ModelInput>& inputs,
                                               const SendOptions& options) {
  if (fork_guard_.is_inherited()) {
    return ForkGuard::inherited();
  }
  const Result<grpc::ByteBuffer> request = model_infer_request(remote_.model, inputs);
  CUACTOR_TRY(request);
  const auto run = std::make_shared<Run>(shared_from_this(), *request, options);
  Future<ModelOutputs> future = run->future();
  CUACTOR_TRY(run->status());
  CUACTOR_TRY(take_room(request->Length()));
  run->watch();
  CallLoop::of_process().post([this, run] { enqueue(run); });
  return future;
}

Result<void> RemoteRuns::take_room(std::size_t bytes) {
  const RemoteOptions& options = remote_.options;
  if (bytes > std::min(options.most_message_bytes, options.most_bytes)) {
    return invalid(
        "the request is too large: it has {} bytes, but most_message_bytes is {} and most_bytes {}",
        bytes, options.most_message_bytes, options.most_bytes);
  }
  const std::scoped_lock lock(room_mutex_);
  if (count_ >= options.most_running && count_ - options.most_running >= options.most_waiting) {
    return failure(ErrorCode::overloaded,
                   "it has {} runs already, which is most_running and most_waiting together",
                   count_);
  }
  if (bytes > options.most_bytes - bytes_) {
    return failure(ErrorCode::overloaded,
                   "its runs have {} bytes already, and {} more would pass most_bytes, {}", bytes_,
                   bytes, options.most_bytes);
  }
  ++count_;
  bytes_ += bytes;
  return {};
}

void RemoteRuns::give_room_back(std::size_t bytes) {
  const std::scoped_lock lock(room_mutex_);
  --count_;
  bytes_ -= bytes;
}

void RemoteRuns::enqueue(const std::shared_ptr<Run>& run) {
  if (run->is_closed()) {
    return;
  }
  run->place = waiting_.insert(waiting_.end(), run);
  run->list = &waiting_;
  send_waiting();
  watch_for_outage();
}

void RemoteRuns::send_waiting() {
  while (!waiting_.empty() && running_.size() < remote_.options.most_running) {
    running_.splice(running_.end(), waiting_, waiting_.begin());
    running_.back()->list = &running_;
    send(running_.back());
  }
}

void RemoteRuns::send(const std::shared_ptr<Run>& run) {
  if (!run->is_closed()) {
    run->call = CallLoop::of_process().call(
        run->outgoing, [this, run](const CallOutcome& outcome) { take_outcome(run, outcome); });
  }
}

// gRPC's retries leave two safe cases out. A node whose model is restarting may refuse all attempts
// within milliseconds. And gRPC never retries a call whose answer has begun to arrive. In both, the
// last attempt has harmed no node, so one more stays within `most_attempts`. That one goes without
// gRPC's retries, and only a refusal of it leads to another.
void RemoteRuns::take_outcome(const std::shared_ptr<Run>& run, const CallOutcome& outcome) {
  run->call.reset();
  const bool was_cut_off =
      is_cut_off_answer(outcome) && !run->first_resend && remote_.options.most_attempts > 1;
  if (was_cut_off || is_passing_refusal(outcome)) {
    run->first_resend = run->first_resend.value_or(Clock::now());
    if (const auto waited = Clock::now() - *run->first_resend; waited < remote_.options.patience) {
      run->outgoing.channel = remote_.single_attempt;
      CallLoop::of_process().post_after(
          std::clamp<Clock::duration>(waited, least_resend_pause, most_resend_pause),
          [this, run] { send(run); });
      return;
    }
  }

  remove(*run);
  if (!outcome.status.ok()) {
    const Result<void> wanted = run->status();
    run->withdraw(wanted ? error_of_call(outcome, remote_.options) : wanted.error());
  } else if (outcome.response.Length() <= small_answer_bytes ||
             !ThreadPool::for_copies().try_post(
                 [run, response = outcome.response] { run->answer(response); })) {
    run->answer(outcome.response);
  }
  send_waiting();
}

void RemoteRuns::remove(Run& run) {
  if (const auto call = run.call.lock()) {
    call->TryCancel();
  }
  if (Runs* const list = std::exchange(run.list, nullptr)) {
    list->erase(run.place);
  }
}

void RemoteRuns::watch_for_outage() {
  if (running_.empty()) {
    outage_.forget();
  } else if (!std::exchange(is_watching_, true)) {
    CallLoop::of_process().post_after(time_between_outage_looks, [self = shared_from_this()] {
      self->is_watching_ = false;
      self->fail_stranded_runs();
      self->watch_for_outage();
    });
  }
}

void RemoteRuns::fail_stranded_runs() {
  const Clock::time_point long_ago = Clock::now() - remote_.options.patience;
  const std::optional<Clock::time_point> since = outage_.look(remote_);
  if (!since || *since > long_ago) {
    return;
  }
  const Error error =
      within(fmt::format("no node was ready for {} ms", remote_.options.patience.count()),
             outage_.cause());
  for (Runs* list : {&running_, &waiting_}) {
    while (!list->empty() && list->front()->began <= long_ago) {
      const std::shared_ptr<Run> run = list->front();
      remove(*run);
      run->withdraw(error);
    }
  }
  send_waiting();
}

}  // namespace cuactor::detail::serving
