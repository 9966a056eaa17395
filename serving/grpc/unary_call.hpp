#pragma once

#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>

#include <google/protobuf/stubs/logging.h>

#include <cuactor/base/status.hpp>
#include <cuactor/serving/grpc/byte_buffers.hpp>
#include <cuactor/serving/grpc/inference.hpp>
#include <cuactor/serving/grpc/service.hpp>

namespace cuactor::detail::serving::grpc_service {

/// A call with one request and one answer.
class UnaryCall : public Call {
 public:
  using Call::Call;

 protected:
  /// Gets the request in `incoming_`. It either fails, or sees to it that `reply` is called.
  virtual Result<void> handle() = 0;

  /// Sends what `make` gives, unless the call has been cancelled.
  template <class Make>
  void reply(const Make& make) {
    const std::scoped_lock lock(mutex_);
    if (is_finished_) {
      return;
    }
    if (Result<Answer> answer = guarded(make)) {
      write_and_finish(std::move(*answer));
    } else {
      finish(answer.error());
    }
  }

 private:
  void OnReadDone(bool ok) final {
    {
      const std::scoped_lock lock(mutex_);
      waiting_for_client_since_.reset();
    }
    if (const Result<void> taken = ok ? guarded([&] { return handle(); }) : missing_request();
        !taken) {
      fail(taken.error());
    }
  }
};

/// A call whose messages are small, and so can be left to the generated classes. `Respond` gives a
/// `Result` or a `Future`, of a message, or of `void` for one without fields.
template <class Request, auto Respond>
class MessageCall final : public UnaryCall {
 public:
  using UnaryCall::UnaryCall;

 private:
  Result<void> handle() override {
    const Result<grpc::Slice> bytes = unpack(incoming_, largest_small_request);
    CUACTOR_TRY(bytes);
    Request request;
    // Protobuf would write a line to standard error for each name that is no UTF-8.
    if (const google::protobuf::LogSilencer silencer;
        !request.ParseFromArray(bytes->begin(), static_cast<int>(bytes->size()))) {
      return invalid("the message is no {}", request.GetTypeName());
    }
    send(Respond(service_.endpoints(), request));
    return {};
  }

  template <class Response>
  void send(Future<Response> response) {
    when_settled(std::move(response), [this, self = shared_from_this()](Result<Response> result) {
      send(std::move(result));
    });
  }

  template <class Response>
  void send(Result<Response> response) {
    reply([&]() -> Result<Answer> {
      CUACTOR_TRY(response);
      std::string bytes;
      if constexpr (!std::is_void_v<Response>) {
        bytes = response->SerializeAsString();
      }
      EncodedMessage message{.pieces = {std::move(bytes)}};
      // Whether the server is live or ready must be told also when it is full.
      constexpr std::size_t smaller_than_call = 1024;
      if (message.size() < smaller_than_call) {
        return Answer{.message = pack(std::move(message))};
      }
      return make_answer(service_, std::move(message));
    });
  }
};

}  // namespace cuactor::detail::serving::grpc_service
