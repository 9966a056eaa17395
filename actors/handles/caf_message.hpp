#pragma once

// Requests and their replies as CAF messages.

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <caf/actor.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/config.hpp>
#include <caf/error.hpp>
#include <caf/message.hpp>

#include <cuactor/actors/handles/device.hpp>
#include <cuactor/messages/graph/graph.hpp>

namespace cuactor {

class Message;

/// The reply to a copy: its host buffer. A CAF message must be copyable, which that is not.
template <Element T>
using SharedHostBuffer = std::shared_ptr<HostBuffer<T>>;

}  // namespace cuactor

// None of these can leave the process.
namespace caf {
template <cuactor::ElementOrAny T>
struct allowed_unsafe_message_type<cuactor::Tensor<T>> : std::true_type {};
template <cuactor::Element T>
struct allowed_unsafe_message_type<cuactor::SharedHostBuffer<T>> : std::true_type {};
}  // namespace caf
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::Message)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(cuactor::Replay)

// CAF 1.1.0 defines CAF_VERSION wrongly.
#if CAF_MAJOR_VERSION >= 1

#ifndef CUACTOR_CAF_FIRST_TYPE_ID
#error "Link cuactor::caf, which says where cuactor's type IDs begin."
#endif

#define CUACTOR_ADD_TYPE_IDS(T)                  \
  CAF_ADD_TYPE_ID(cuactor, (cuactor::Tensor<T>)) \
  CAF_ADD_TYPE_ID(cuactor, (cuactor::SharedHostBuffer<T>))

// The library registers these as it is loaded. New ones are appended.
CAF_BEGIN_TYPE_ID_BLOCK(cuactor, CUACTOR_CAF_FIRST_TYPE_ID)
CAF_ADD_TYPE_ID(cuactor, (cuactor::ErrorCode))
CAF_ADD_TYPE_ID(cuactor, (cuactor::Message))
CAF_ADD_TYPE_ID(cuactor, (cuactor::Replay))
CUACTOR_ADD_TYPE_IDS(float)
CUACTOR_ADD_TYPE_IDS(double)
CUACTOR_ADD_TYPE_IDS(cuactor::Half)
CUACTOR_ADD_TYPE_IDS(cuactor::BFloat16)
CUACTOR_ADD_TYPE_IDS(std::int8_t)
CUACTOR_ADD_TYPE_IDS(std::uint8_t)
CUACTOR_ADD_TYPE_IDS(std::int32_t)
CUACTOR_ADD_TYPE_IDS(std::uint32_t)
CUACTOR_ADD_TYPE_IDS(std::int64_t)
CUACTOR_ADD_TYPE_IDS(cuactor::Boolean)
CAF_ADD_TYPE_ID(cuactor, (cuactor::AnyTensor))
CAF_END_TYPE_ID_BLOCK(cuactor)

#undef CUACTOR_ADD_TYPE_IDS

CAF_ERROR_CODE_ENUM(cuactor::ErrorCode)

namespace cuactor {
template <class Inspector>
bool inspect(Inspector& inspector, ErrorCode& code) {
  if constexpr (!Inspector::is_loading) {
    if (inspector.has_human_readable_format()) {
      return inspector.value(to_string(code));
    }
  }
  return inspector.apply([&] { return static_cast<std::uint8_t>(code); },
                         [&](std::uint8_t number) { code = static_cast<ErrorCode>(number); });
}
}  // namespace cuactor

#else

CAF_ERROR_CODE_ENUM(cuactor::ErrorCode, "cuactor")

#endif

namespace cuactor {

namespace detail {

class DeviceActor;

/// As `register_mail_types`, with the types above too.
void register_caf_types();

/// A request of any type, until it is sent.
class ErasedRequest {
 public:
  ErasedRequest(std::optional<Stream> target, SendOptions send_options)
      : stream(std::move(target)), options(std::move(send_options)) {}
  virtual ~ErasedRequest() = default;
  virtual Future<caf::message> send(const Sender& sender, const SendOptions& scope) = 0;

  const std::optional<Stream> stream;
  const SendOptions options;
  std::atomic<bool> sent{false};
};

template <class T>
caf::message reply_with(T value) {
  return caf::make_message(std::move(value));
}

template <Element T>
caf::message reply_with(HostBuffer<T> buffer) {
  return caf::make_message(std::make_shared<HostBuffer<T>>(std::move(buffer)));
}

template <class R>
class TypedRequest final : public ErasedRequest {
 public:
  TypedRequest(std::optional<Stream> target, R request, SendOptions send_options)
      : ErasedRequest(std::move(target), std::move(send_options)), request_(std::move(request)) {}

  Future<caf::message> send(const Sender& sender, const SendOptions& scope) override {
    return as_message(sender.send(std::move(request_), scope));
  }

 private:
  template <class T>
  static Future<caf::message> as_message(Future<T> future) {
    Promise<caf::message> promise(Futures::shared_state(future)->strand());
    Future<caf::message> reply = Futures::of(promise);
    Futures::observe(std::move(future), [promise = std::move(promise)](Result<T>&& result) mutable {
      if (!result) {
        promise.settle(result.error());
      } else if constexpr (std::is_void_v<T>) {
        promise.settle(caf::message{});
      } else {
        promise.settle(reply_with(std::move(result).value()));
      }
    });
    return reply;
  }

  R request_;
};

}  // namespace detail

/// A request for the actor that `actor_of` gives. It takes its place in the order as it is sent,
/// like `Sender::send`, but never waits for room. It can be sent once, and its copies count too.
///
/// The reply holds what the request's future would: nothing, a `Tensor<T>`, a `Replay`, or a
/// `SharedHostBuffer<T>`. A message that is not sent as a CAF request gets no reply.
class Message {
 public:
  /// No request. Sending it fails.
  Message() = default;

  /// For the sending thread's current stream, or else the default stream.
  template <Request R>
  explicit Message(R request, SendOptions options = {})
      : erased_(std::make_shared<detail::TypedRequest<R>>(std::nullopt, std::move(request),
                                                          std::move(options))) {}
  /// For this stream or client of the device.
  template <Request R>
  Message(const Stream& stream, R request, SendOptions options = {})
      : erased_(std::make_shared<detail::TypedRequest<R>>(stream, std::move(request),
                                                          std::move(options))) {}

 private:
  friend detail::DeviceActor;

  std::shared_ptr<detail::ErasedRequest> erased_;
};

/// The device's actor, to send a `Message` to, monitor or link to. It outlasts restarts, and ends
/// with `device_lost` or `shut_down`. Like any CAF handle, it must not outlive the actor system.
/// Fails unless the runtime was made in the application's system, and once the device has ended.
[[nodiscard]] Result<caf::actor> actor_of(const Device& device);

/// The code and the message. The result compares equal to its `ErrorCode`.
[[nodiscard]] caf::error to_caf_error(const Error& error);
/// The way back. CAF's own timeout gives `deadline_exceeded`, and its other errors `exception`.
[[nodiscard]] Error from_caf_error(const caf::error& error);

}  // namespace cuactor
