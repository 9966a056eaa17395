#pragma once

#include <memory>
#include <mutex>
#include <unordered_set>
#include <utility>
#include <vector>

#include <grpcpp/generic/async_generic_service.h>

#include <cuactor/base/gate.hpp>
#include <cuactor/serving/grpc/health.hpp>
#include <cuactor/serving/net/budget.hpp>

namespace cuactor::detail::serving::grpc_service {

class Call;

/// Starts a `Call` for each that arrives, and holds what they share. It is gRPC's generic service,
/// so that every message comes as bytes, and is checked before it is parsed. Thread-safe.
class Service final : public grpc::CallbackGenericService {
 public:
  explicit Service(std::shared_ptr<const Endpoints> endpoints)
      : endpoints_(std::move(endpoints)),
        health_(*endpoints_),
        budget_(endpoints_->options().limits.buffered_bytes) {}

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override;

  [[nodiscard]] const Endpoints& endpoints() const { return *endpoints_; }
  [[nodiscard]] Health& health() { return health_; }
  [[nodiscard]] const Budget& budget() const { return budget_; }

  /// Those that gRPC is not done with.
  [[nodiscard]] std::vector<std::shared_ptr<Call>> open_calls() const;
  /// For a call that gRPC is done with.
  void remove(const std::shared_ptr<Call>& call);

  /// Ends each stream once it has answered what it has taken, and waits until no call is open, or
  /// until `deadline`.
  void drain(Clock::time_point deadline);

 private:
  std::shared_ptr<const Endpoints> endpoints_;
  Health health_;
  /// The bytes of requests and answers in flight.
  Budget budget_;
  Gate gate_;

  mutable std::mutex mutex_;
  std::unordered_set<std::shared_ptr<Call>> calls_;
  bool is_draining_ = false;
};

}  // namespace cuactor::detail::serving::grpc_service
