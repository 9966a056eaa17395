#pragma once

// What the standard service grpc.health.v1.Health reports. gRPC's own implementation of it never
// ends a `Watch`, so that every shutdown would last until its timeout.

#include <atomic>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>

#include <grpcpp/support/byte_buffer.h>

#include <cuactor/serving/protocol/endpoints.hpp>

namespace cuactor::detail::serving::grpc_service {

/// With the protocol's numbers.
enum class ServingStatus : std::uint8_t { serving = 1, not_serving = 2, service_unknown = 3 };

/// Empties `message`, a `HealthCheckRequest`, and gives the service that it asks about.
Result<std::string> decode_health_request(grpc::ByteBuffer& message);
/// A `HealthCheckResponse`.
grpc::ByteBuffer encode_health_response(ServingStatus status);

/// The empty name stands for the whole server, and each model's name for that model. Thread-safe.
class Health {
 public:
  explicit Health(const Endpoints& endpoints) : endpoints_(endpoints) {}

  [[nodiscard]] ServingStatus status_of(const std::string& service) const;
  /// Notes which models there are, so that one that is unloaded later does not become unknown.
  void remember_models();
  /// From now on, nothing is serving.
  void stop_serving() { has_stopped_ = true; }

 private:
  const Endpoints& endpoints_;
  std::atomic<bool> has_stopped_{false};
  mutable std::mutex mutex_;
  std::set<std::string> remembered_;
};

}  // namespace cuactor::detail::serving::grpc_service
