#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

#include <cuactor/serving/config/model_folders.hpp>
#include <cuactor/serving/net/tls.hpp>

namespace cuactor {

/// Each holds for HTTP and for gRPC separately.
struct ServerLimits {
  /// The largest request, and the most that its tensors may take once they are decoded.
  std::size_t request_bytes = std::size_t{64} << 20U;
  /// What all requests and answers in flight may take together.
  std::size_t buffered_bytes = std::size_t{1} << 30U;
  std::size_t connections = 4096;
  /// How long a connection may be silent.
  std::chrono::milliseconds idle = std::chrono::seconds(60);
};

struct ServerOptions {
  /// Any but a loopback address needs `tls` or `allow_insecure`.
  std::string host = "127.0.0.1";
  /// Zero for any that is free, and nothing to do without that protocol.
  std::optional<int> http_port = 8000;
  std::optional<int> grpc_port = 8001;
  std::optional<TlsFiles> tls{};
  bool allow_insecure = false;
  /// The repository's index also lists the models that are here and not loaded.
  ModelFolders folders{};
  /// Lets callers load the models of `folders`, and unload any.
  bool allow_model_control = false;
  ServerLimits limits{};
};

}  // namespace cuactor
