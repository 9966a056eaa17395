#pragma once

#include <optional>
#include <string>

#include <cuactor/serving/grpc/call.hpp>
#include <cuactor/serving/grpc/health.hpp>

namespace cuactor::detail::serving::grpc_service {

/// The health service's `Watch`: it sends one service's status, and again whenever that changes.
/// A client that reads slowly gets the latest.
class HealthWatch final : public Call {
 public:
  using Call::Call;

  void drain() override;
  /// Sends each watch its status, if that has changed. Says whether there is any watch.
  static bool refresh_all(Service& service);

 private:
  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  /// Needs the lock.
  void advance();

  std::optional<std::string> watched_;
  std::optional<ServingStatus> sent_;
  bool is_writing_ = false;
  bool is_draining_ = false;
};

}  // namespace cuactor::detail::serving::grpc_service
