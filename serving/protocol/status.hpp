#pragma once

// How an error crosses the network.

#include <cuactor/base/error.hpp>

namespace cuactor::detail::serving {

/// The HTTP header or gRPC trailer that has `to_string` of a failed call's exact `ErrorCode`.
inline constexpr const char* error_code_key = "cuactor-error";

/// The gRPC header that comes with the answer of a single call, and never with an error. If the
/// connection then breaks, the client knows that the node had come through the run alive.
inline constexpr const char* answer_header_key = "cuactor-answer";

/// 503 and UNAVAILABLE are only for a request that did not run, and so is safe to send elsewhere.
int http_status(ErrorCode code);
/// A `grpc::StatusCode`.
int grpc_status(ErrorCode code);

}  // namespace cuactor::detail::serving
