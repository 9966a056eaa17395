#pragma once

#include <chrono>
#include <memory>

#include <cuactor/base/result.hpp>

namespace cuactor::detail::serving {

class Endpoints;

/// The protocol's gRPC service, and gRPC's standard health service.
class GrpcServer {
 public:
  /// Listens as the endpoints' options say, or says why it cannot.
  static Result<std::unique_ptr<GrpcServer>> start(std::shared_ptr<const Endpoints> endpoints);
  virtual ~GrpcServer() = default;

  [[nodiscard]] virtual int port() const = 0;
  /// Reports NOT_SERVING, stops accepting, and waits until its calls are answered. After `timeout`
  /// it cancels the rest.
  virtual void shutdown(std::chrono::milliseconds timeout) = 0;
};

}  // namespace cuactor::detail::serving
