#pragma once

// How an error crosses the network.

#include <cuactor/base/error.hpp>

namespace cuactor::detail::serving {

/// The HTTP header or gRPC trailer that has `to_string` of a failed call's exact `ErrorCode`.
inline constexpr const char* error_code_key = "cuactor-error";

/// 503 and UNAVAILABLE are only for a request that did not run, and so is safe to send elsewhere.
int http_status(ErrorCode code);
/// A `grpc::StatusCode`.
int grpc_status(ErrorCode code);

}  // namespace cuactor::detail::serving
