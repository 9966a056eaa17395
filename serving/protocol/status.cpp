#include <grpc/status.h>

#include <cuactor/serving/protocol/status.hpp>

namespace cuactor::detail::serving {
namespace {

struct Statuses {
  int http;
  grpc_status_code grpc;
};

Statuses statuses_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
      return {400, GRPC_STATUS_INVALID_ARGUMENT};
    case ErrorCode::permission_denied:
      return {403, GRPC_STATUS_PERMISSION_DENIED};
    case ErrorCode::not_found:
      return {404, GRPC_STATUS_NOT_FOUND};
    case ErrorCode::cancelled:
      return {499, GRPC_STATUS_CANCELLED};  // nginx's, for a client that has gone
    case ErrorCode::unsupported:
      return {501, GRPC_STATUS_UNIMPLEMENTED};
    case ErrorCode::overloaded:
    case ErrorCode::unavailable:
    case ErrorCode::shut_down:
      return {503, GRPC_STATUS_UNAVAILABLE};
    case ErrorCode::deadline_exceeded:
      return {504, GRPC_STATUS_DEADLINE_EXCEEDED};
    case ErrorCode::out_of_memory:
    case ErrorCode::resource_exhausted:
      return {500, GRPC_STATUS_RESOURCE_EXHAUSTED};
    default:  // With device_lost, whose request may be to blame, and so must not be sent on.
      return {500, GRPC_STATUS_INTERNAL};
  }
}

}  // namespace

int http_status(ErrorCode code) {
  return statuses_of(code).http;
}

int grpc_status(ErrorCode code) {
  return statuses_of(code).grpc;
}

}  // namespace cuactor::detail::serving
