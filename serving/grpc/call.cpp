#include <chrono>
#include <string>
#include <utility>

#include <cuactor/base/printable.hpp>
#include <cuactor/serving/grpc/byte_buffers.hpp>
#include <cuactor/serving/grpc/call.hpp>
#include <cuactor/serving/grpc/service.hpp>
#include <cuactor/serving/protocol/status.hpp>

namespace cuactor::detail::serving::grpc_service {

void Call::start() {
  const std::scoped_lock lock(mutex_);
  waiting_for_client_since_ = Clock::now();
  read();
}

void Call::fail(const Error& error) {
  const std::scoped_lock lock(mutex_);
  finish(error);
}

void Call::cancel_if_stalled_for(std::chrono::milliseconds limit) {
  const std::scoped_lock lock(mutex_);
  if (!is_done_ && waiting_for_client_since_ &&
      std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() -
                                                            *waiting_for_client_since_) > limit) {
    waiting_for_client_since_.reset();
    context_.TryCancel();
  }
}

SendOptions Call::send_options() const {
  SendOptions options{.stop = stop_.get_token()};
  using std::chrono::system_clock;
  if (const system_clock::time_point deadline = context_.deadline();
      deadline != system_clock::time_point::max()) {
    options.deadline = deadline_after(deadline - system_clock::now());
  }
  return options;
}

void Call::read() {
  if (!is_finished_) {
    StartRead(&incoming_);
  }
}

void Call::write(Answer answer) {
  if (!is_finished_) {
    StartWrite(hold(answer));
  }
}

void Call::write_and_finish(Answer answer) {
  if (!std::exchange(is_finished_, true)) {
    context_.AddInitialMetadata(answer_header_key, "1");
    StartWriteAndFinish(hold(answer), {}, grpc::Status::OK);
  }
}

void Call::finish(const Result<void>& outcome) {
  if (std::exchange(is_finished_, true)) {
    return;
  }
  waiting_for_client_since_ = Clock::now();
  if (outcome) {
    Finish(grpc::Status::OK);
    return;
  }
  const Error& error = outcome.error();
  context_.AddTrailingMetadata(error_code_key, std::string(to_string(error.code)));
  const bool is_too_large = dynamic_cast<const TooLarge*>(error.returned.get()) != nullptr;
  const int status = grpc_status(is_too_large ? ErrorCode::resource_exhausted : error.code);
  Finish({static_cast<grpc::StatusCode>(status), printable_message(error.message)});
}

const grpc::ByteBuffer* Call::hold(Answer& answer) {
  outgoing_.message.Swap(&answer.message);
  outgoing_.share = std::move(answer.share);
  waiting_for_client_since_ = Clock::now();
  return &outgoing_.message;
}

void Call::OnCancel() {
  stop_.request_stop();
  fail(caller_has_gone());
}

void Call::OnDone() {
  const std::shared_ptr<Call> self = shared_from_this();
  {
    const std::scoped_lock lock(mutex_);
    is_done_ = true;
    incoming_.Clear();
    outgoing_ = {};
  }
  service_.remove(self);
}

}  // namespace cuactor::detail::serving::grpc_service
