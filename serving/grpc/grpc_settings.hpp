#pragma once

// How the gRPC library is set up for a server.

#include <memory>

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <cuactor/serving/protocol/server_options.hpp>

namespace cuactor::detail::serving::grpc_service {

/// Fails as `read_pem` does.
Result<std::shared_ptr<grpc::ServerCredentials>> server_credentials(const ServerOptions& options);

void apply_limits(const ServerLimits& limits, grpc::ServerBuilder& builder);

/// gRPC writes a line to standard error for each failed handshake, so any client could fill the
/// log. This lets ten lines a minute through, for the whole process, unless GRPC_VERBOSITY or
/// GRPC_TRACE is set.
void limit_grpc_log();

}  // namespace cuactor::detail::serving::grpc_service
