#include <string>
#include <utility>

#include <grpcpp/generic/generic_stub.h>

#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/async/timers.hpp>
#include <cuactor/base/per_process.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/client/call_errors.hpp>
#include <cuactor/serving/client/call_loop.hpp>
#include <cuactor/serving/protocol/status.hpp>

namespace cuactor::detail::serving {
namespace {

/// What gRPC reads and writes until a call has ended.
struct CallInFlight {
  grpc::ClientContext context;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  CallOutcome outcome;

  CallOutcome take_outcome() {
    const auto& trailers = context.GetServerTrailingMetadata();
    if (const auto found = trailers.find(error_code_key); found != trailers.end()) {
      outcome.code = error_code_named({found->second.data(), found->second.size()});
    }
    outcome.has_answer_header = context.GetServerInitialMetadata().contains(answer_header_key);
    return std::move(outcome);
  }
};

gpr_timespec on_grpc_clock(Clock::time_point time) {
  const std::chrono::nanoseconds left = time - Clock::now();
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(left.count(), GPR_TIMESPAN));
}

}  // namespace

CallLoop& CallLoop::of_process() {
  return per_process<CallLoop>();
}

Result<void> CallLoop::start() {
  const std::scoped_lock lock(mutex_);
  if (!has_thread_) {
    CUACTOR_TRY(start_detached_thread([this] { run(); }));
    has_thread_ = true;
  }
  return {};
}

void CallLoop::post(Task task) {
  const std::scoped_lock lock(mutex_);
  posted_.push_back(std::move(task));
  if (!wakeup_) {
    wakeup_.emplace().Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), this);
  }
}

void CallLoop::post_after(Clock::duration pause, Task task) {
  Timers::of_process().add(Clock::now() + pause,
                           [this, task = std::move(task)]() mutable { post(std::move(task)); });
}

std::weak_ptr<grpc::ClientContext> CallLoop::call(const OutgoingCall& outgoing,
                                                  std::function<void(CallOutcome)> done) {
  const auto flight = std::make_shared<CallInFlight>();
  flight->context.set_wait_for_ready(outgoing.waits_for_node);
  if (outgoing.deadline) {
    flight->context.set_deadline(on_grpc_clock(*outgoing.deadline));
  }
  auto ended =
      std::make_unique<Task>([flight, done = std::move(done)] { done(flight->take_outcome()); });
  const std::string path = fmt::format("/inference.GRPCInferenceService/{}", outgoing.method);
  flight->reader = grpc::GenericStub(outgoing.channel)
                       .PrepareUnaryCall(&flight->context, path, outgoing.request, &queue_);
  flight->reader->StartCall();
  flight->reader->Finish(&flight->outcome.response, &flight->outcome.status, ended.release());
  return std::shared_ptr<grpc::ClientContext>(flight, &flight->context);
}

void CallLoop::run() {
  name_this_thread("cuactor-remote");
  thread_role = ThreadRole::borrowed;
  void* tag = nullptr;
  for (bool is_ok = false; queue_.Next(&tag, &is_ok);) {
    if (tag == this) {
      run_posted();
    } else {
      const std::unique_ptr<Task> task(static_cast<Task*>(tag));
      (*task)();
    }
  }
}

void CallLoop::run_posted() {
  std::deque<Task> tasks;
  {
    const std::scoped_lock lock(mutex_);
    wakeup_.reset();
    tasks.swap(posted_);
  }
  for (Task& task : tasks) {
    task();
  }
}

}  // namespace cuactor::detail::serving
