#pragma once

#include <string>
#include <vector>

#include <cuactor/serving/client/remote_model.hpp>

namespace cuactor::detail::serving {

/// Where a client's nodes are, as gRPC wants to be told.
struct Target {
  /// Such as "dns:///gpus.example.com:8001" or "ipv4:10.0.0.1:8001,10.0.0.2:8001".
  std::string uri{};
  /// What each call gives as its host, and what TLS looks for in a node's certificate.
  std::string authority{};
};

/// gRPC resolves a lone name itself, and again whenever it loses a node. It has no target for
/// several names, so this looks those up, which can wait.
Result<Target> find_target(const std::vector<std::string>& addresses, const RemoteOptions& options);

}  // namespace cuactor::detail::serving
