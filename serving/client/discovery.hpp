#pragma once

// What `RemoteModel::connect` does: it asks the nodes what they are, and what the model takes.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <grpcpp/channel.h>

#include <cuactor/serving/client/remote_model.hpp>
#include <cuactor/serving/client/responses.hpp>

namespace cuactor::detail::serving {

/// A model that a node has described, and the ways to it. The channels share their connections.
struct Remote {
  ModelId model{};
  RemoteOptions options{};
  RemoteSignature signature{};
  /// To the healthy nodes, with gRPC's retries.
  std::shared_ptr<grpc::Channel> retrying{};
  /// To the healthy nodes, without them.
  std::shared_ptr<grpc::Channel> single_attempt{};
  /// To all nodes, to ask why none is healthy.
  std::shared_ptr<grpc::Channel> unchecked{};
};

/// Either fails, or has the `CallLoop` call `done` later. It can wait for a disk or a name server.
Result<void> discover(const std::vector<std::string>& addresses, const ModelId& model,
                      const RemoteOptions& options, std::function<void(Result<Remote>)> done);

}  // namespace cuactor::detail::serving
