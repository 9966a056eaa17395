#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include <cuactor/actors/config/log.hpp>
#include <cuactor/actors/config/options.hpp>
#include <cuactor/base/async/future_state.hpp>
#include <cuactor/base/async/thread_reserve.hpp>
#include <cuactor/base/result.hpp>

namespace caf {
class actor_system;
}

namespace cuactor::detail {

class DeviceRecord;
class Hooks;
class Gate;

/// What a `Runtime` is behind its public face. Thread-safe.
class RuntimeState : public std::enable_shared_from_this<RuntimeState> {
 public:
  /// Without a `system`, it makes its own.
  RuntimeState(caf::actor_system* system, const RuntimeOptions& options);

  /// Once, before any device is opened.
  Result<void> install(std::shared_ptr<Hooks> hooks);
  [[nodiscard]] const std::shared_ptr<Gate>& continuations() const { return continuations_; }

  Result<std::shared_ptr<DeviceRecord>> open(const DeviceOptions& asked);
  void shutdown(const ShutdownOptions& options);

 private:
  std::shared_ptr<Hooks> hooks();
  /// On a passing thread.
  Result<void> start_actor(const std::shared_ptr<DeviceRecord>& device,
                           const std::shared_ptr<Promise<void>>& opened,
                           const std::vector<ThreadReserve::Claim>& threads);

  Log log_;
  std::shared_ptr<Gate> continuations_;
  int process_;
  std::mutex mutex_;
  std::shared_ptr<Hooks> hooks_;
  std::shared_ptr<void> own_system_;
  /// Without the application's, it is null until the first device opens.
  caf::actor_system* system_;
  bool is_shut_down_ = false;
  std::vector<ThreadReserve::Claim> threads_;
  std::vector<std::shared_ptr<DeviceRecord>> devices_;
};

}  // namespace cuactor::detail
