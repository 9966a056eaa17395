#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include <grpcpp/generic/async_generic_service.h>

#include <cuactor/base/result.hpp>
#include <cuactor/base/spin.hpp>
#include <cuactor/messages/request/send_options.hpp>
#include <cuactor/serving/net/budget.hpp>

namespace cuactor::detail::serving::grpc_service {

class Service;

/// A message on its way out, and its share of the budget.
struct Answer {
  grpc::ByteBuffer message{};
  Share share{};
};

inline Error missing_request() {
  return {ErrorCode::invalid_argument, "the call ended without a request"};
}

inline Error caller_has_gone() {
  return {ErrorCode::cancelled, "the call was cancelled"};
}

/// What all kinds of call have in common. Thread-safe.
///
/// A cancelled call ends at once, without waiting for its run, and gRPC then frees its side. So a
/// run keeps this object alive, but may touch gRPC or the service only under `mutex_`, and only
/// while the call is not finished.
class Call : public grpc::ServerGenericBidiReactor, public std::enable_shared_from_this<Call> {
 public:
  Call(Service& service, grpc::CallbackServerContext& context)
      : service_(service), context_(context) {}

  /// Asks for the first message.
  virtual void start();
  /// The server is shutting down, so a call that could last for ever must come to an end.
  virtual void drain() {}

  void fail(const Error& error);
  /// Cancels it if it has been waiting for its client to send or to read for that long.
  void cancel_if_stalled_for(std::chrono::milliseconds limit);

 protected:
  /// The caller's deadline, and a token that stops when the caller has gone.
  [[nodiscard]] SendOptions send_options() const;

  // These need the lock, and do nothing once the call is finished.

  /// Reads into `incoming_`.
  void read();
  /// One at a time.
  void write(Answer answer);
  /// For the one answer of a call that has succeeded.
  void write_and_finish(Answer answer);
  void finish(const Result<void>& outcome);

  Service& service_;
  grpc::ByteBuffer incoming_;

  std::mutex mutex_;
  Answer outgoing_;
  std::optional<Clock::time_point> waiting_for_client_since_;
  bool is_finished_ = false;

 private:
  /// Keeps the answer until the client has taken it.
  const grpc::ByteBuffer* hold(Answer& answer);
  void OnCancel() final;
  void OnDone() final;

  grpc::CallbackServerContext& context_;
  std::stop_source stop_;
  bool is_done_ = false;
};

}  // namespace cuactor::detail::serving::grpc_service
