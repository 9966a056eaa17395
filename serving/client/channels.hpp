#pragma once

// All that gRPC is told about balancing, health, pings and retries.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <grpcpp/channel.h>
#include <grpcpp/security/credentials.h>

#include <cuactor/serving/client/addresses.hpp>

namespace cuactor::detail::serving {

/// What the channels of one model differ in.
struct ChannelPolicy {
  /// It uses only nodes on which this health service is serving, or which have no health checks.
  std::optional<std::string> health_service{};
  /// gRPC sends a run that is lost or refused to the next node, up to `most_attempts` in all.
  bool retries = false;
  /// Whether the nodes are cuactor's. Other servers hang up on a client that goes on pinging.
  bool pings_freely = false;
};

/// Opens the channels of one model. Those that agree in `pings_freely` share their connections.
class ChannelFactory {
 public:
  /// Checks the options, reads the certificates and looks up names, which can wait.
  static Result<ChannelFactory> make(const std::vector<std::string>& addresses,
                                     const RemoteOptions& options);

  [[nodiscard]] std::shared_ptr<grpc::Channel> open(const ChannelPolicy& policy) const;

 private:
  Target target_;
  RemoteOptions options_;
  std::shared_ptr<grpc::ChannelCredentials> credentials_;
  int number_ = 0;
};

}  // namespace cuactor::detail::serving
