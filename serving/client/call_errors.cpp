#include <cstdint>
#include <string>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/client/call_errors.hpp>

namespace cuactor::detail::serving {
namespace {

ErrorCode nearest_error_code(grpc::StatusCode status) {
  switch (status) {
    case grpc::StatusCode::CANCELLED:  // By a server or proxy. Our caller's stop never gets here.
    case grpc::StatusCode::ABORTED:
    case grpc::StatusCode::UNAVAILABLE:
      return ErrorCode::unavailable;
    case grpc::StatusCode::INVALID_ARGUMENT:
    case grpc::StatusCode::FAILED_PRECONDITION:
    case grpc::StatusCode::OUT_OF_RANGE:
    case grpc::StatusCode::ALREADY_EXISTS:
      return ErrorCode::invalid_argument;
    case grpc::StatusCode::DEADLINE_EXCEEDED:
      return ErrorCode::deadline_exceeded;
    case grpc::StatusCode::NOT_FOUND:
      return ErrorCode::not_found;
    case grpc::StatusCode::PERMISSION_DENIED:
    case grpc::StatusCode::UNAUTHENTICATED:
      return ErrorCode::permission_denied;
    case grpc::StatusCode::RESOURCE_EXHAUSTED:
      return ErrorCode::resource_exhausted;
    case grpc::StatusCode::UNIMPLEMENTED:
      return ErrorCode::unsupported;
    default:
      return ErrorCode::internal;
  }
}

/// gRPC gives every failure of a connection the same status, and tells them apart only in words.
std::string_view connection_trouble(std::string_view text, bool has_tls) {
  const auto says = [&](std::string_view words) { return text.find(words) != text.npos; };
  if (says("is not in peer certificate")) {
    return "the node's certificate is refused, since it is for another name (see server_name)";
  }
  if (says("handshake failed")) {
    return "the TLS handshake failed. The node's certificate has expired or is not from a trusted "
           "authority, the node refuses ours, or it does not use TLS";
  }
  if (says("DNS resolution failed")) {
    return "the name does not resolve";
  }
  if (says("http1.x")) {
    return "the port speaks HTTP/1, and not gRPC";
  }
  if (!says("last error")) {
    return "the node was lost or cannot answer";
  }
  if (says("Socket closed") || says("reset by peer") || says("Broken pipe")) {
    // In TLS 1.3 a server judges the client's certificate after the client's handshake has ended.
    return has_tls ? "the node closed the new connection. It may want a client certificate, or "
                     "refuse ours"
                   : "the node closed the new connection. It may want TLS, with a certificate";
  }
  return "no node is reachable";
}

/// A proxy that loses its node may end the stream without a status, for which gRPC has these words.
bool has_lost_connection(const grpc::Status& status) {
  return status.error_code() == grpc::StatusCode::UNAVAILABLE ||
         (status.error_code() == grpc::StatusCode::UNKNOWN &&
          status.error_message() == "Stream removed");
}

}  // namespace

std::optional<ErrorCode> error_code_named(std::string_view name) {
  const std::string_view past_the_last = to_string(static_cast<ErrorCode>(UINT8_MAX));
  for (std::uint8_t number = 1; to_string(ErrorCode{number}) != past_the_last; ++number) {
    if (to_string(ErrorCode{number}) == name) {
      return ErrorCode{number};
    }
  }
  return std::nullopt;
}

Error error_of_call(const CallOutcome& outcome, const RemoteOptions& options) {
  const grpc::StatusCode status = outcome.status.error_code();
  const std::string text = printable_message(outcome.status.error_message());
  if (outcome.code) {
    return {*outcome.code, text};
  }
  if (has_lost_connection(outcome.status) || is_cut_off_answer(outcome)) {
    return failure(ErrorCode::unavailable, "{}: {}",
                   connection_trouble(text, options.tls.has_value()), text);
  }
  // This is no shortage: the same message would fail again.
  if (status == grpc::StatusCode::RESOURCE_EXHAUSTED && text.find("larger than max") != text.npos) {
    const bool is_ours = text.ends_with(fmt::format(" {})", options.most_message_bytes));
    return invalid("{}: {}",
                   is_ours ? "the answer is too large for most_message_bytes"
                           : "the message is too large for the node",
                   text);
  }
  return failure(nearest_error_code(status), "gRPC status {}: {}", static_cast<int>(status), text);
}

bool is_cut_off_answer(const CallOutcome& outcome) {
  // A proxy may also reset such a stream.
  const grpc::StatusCode status = outcome.status.error_code();
  return !outcome.code && outcome.has_answer_header &&
         (has_lost_connection(outcome.status) || status == grpc::StatusCode::CANCELLED ||
          status == grpc::StatusCode::INTERNAL);
}

bool is_passing_refusal(const CallOutcome& outcome) {
  return outcome.status.error_code() == grpc::StatusCode::UNAVAILABLE &&
         (outcome.code == ErrorCode::unavailable || outcome.code == ErrorCode::shut_down);
}

}  // namespace cuactor::detail::serving
