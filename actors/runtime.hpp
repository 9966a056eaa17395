#pragma once

#include <memory>

#include <cuactor/actors/config/options.hpp>
#include <cuactor/actors/handles/device.hpp>

namespace caf {
class actor_system;
}

namespace cuactor {

namespace detail {
class RuntimeState;
}

/// Runs the actors of the devices that it opens. Thread-safe. Devices, streams, tensors and futures
/// may all outlive it.
class Runtime {
 public:
  /// With an actor system of its own.
  explicit Runtime(const RuntimeOptions& options = {});
  /// Inside the application's actor system, which must outlive the runtime.
  explicit Runtime(caf::actor_system& system, const RuntimeOptions& options = {});
  Runtime(Runtime&& other) noexcept;
  Runtime& operator=(Runtime&& other) noexcept;
  /// Calls `shutdown()`.
  ~Runtime();

  /// Starts a device's actors and waits until it is ready. Fails with `no_device` where there is no
  /// driver or GPU, and with `invalid_argument` for a bad option. Each call opens a separate
  /// device, with its own buffers, which stays open until the runtime shuts down.
  [[nodiscard]] Result<Device> open(const DeviceOptions& options = {});

  /// Refuses new requests, settles every request, waits for their continuations and stops the
  /// actors. Calling it again does nothing.
  void shutdown(const ShutdownOptions& options = {});

 private:
  friend detail::Handles;

  std::shared_ptr<detail::RuntimeState> state_;
};

}  // namespace cuactor
