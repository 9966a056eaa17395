#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include <cuactor/actors/handles/device.hpp>

namespace cuactor {

/// Spreads work over devices. It is thread-safe, and copies name the same pool.
class DevicePool {
 public:
  /// A device that was picked. The work that it stands for counts as that device's load until its
  /// last copy is dropped.
  class Lease {
   public:
    [[nodiscard]] const Device& device() const { return device_; }
    /// The device's place in `devices()`, by which to find what you keep for it.
    [[nodiscard]] std::size_t index() const { return index_; }

   private:
    friend DevicePool;
    Lease(const Device& device, std::size_t index, std::shared_ptr<void> share)
        : device_(device), index_(index), share_(std::move(share)) {}

    Device device_;
    std::size_t index_;
    std::shared_ptr<void> share_;
  };

  /// Fails with `invalid_argument` for no devices, or for one that is given twice.
  [[nodiscard]] static Result<DevicePool> make(std::vector<Device> devices);
  // Declared so that a move copies, and no handle is ever empty.
  DevicePool(const DevicePool&) = default;
  DevicePool& operator=(const DevicePool&) = default;
  ~DevicePool() = default;

  /// As they were given, lost ones too.
  [[nodiscard]] const std::vector<Device>& devices() const;

  /// The healthy device with the least load: its unfinished requests, whoever sent them, and the
  /// `requests` of its leases. Equals take turns. It never waits.
  ///
  /// A device that is restarting, stalled or degraded, or whose restart hook failed, is picked only
  /// if none is healthy. One that is lost or shut down never is, and if all are, this gives the
  /// reason.
  [[nodiscard]] Result<Lease> pick(std::size_t requests = 1) const;

 private:
  struct State;
  explicit DevicePool(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace cuactor
