#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <cuactor/actors/runtime.hpp>
#include <cuactor/base/spin.hpp>
#include <cuactor/serving/repository/repository.hpp>

namespace cuactor::detail::serving {

inline Error repository_has_shut_down() {
  return {ErrorCode::shut_down, "the repository has shut down"};
}

/// The place of one device: it opens the device, and another when that is lost. A device stays open
/// as long as its runtime, so each has a runtime of its own. Thread-safe.
class DeviceSlot {
 public:
  DeviceSlot(DeviceOptions device, RuntimeOptions runtime);

  /// Gives a device that is not lost, and waits for one to open if need be.
  Result<Device> open();
  /// The one that was opened last, without waiting.
  [[nodiscard]] std::optional<Device> device() const;
  /// For good. It waits as `Runtime::shutdown` does, and interrupts `open`.
  void close(const ShutdownOptions& options = {.drain = false});

 private:
  const DeviceOptions device_options_;
  const RuntimeOptions runtime_options_;

  /// Held through `open`. Those who waited for an attempt that failed share its error.
  std::mutex opening_;
  Error failure_;
  Clock::time_point failed_at_;

  mutable std::mutex mutex_;
  std::shared_ptr<Runtime> runtime_;
  std::optional<Device> device_;
  bool is_closed_ = false;
};

/// The slots of a repository: the shared one, and one for each version with a worker of its own.
/// Thread-safe.
class DeviceSlots {
 public:
  explicit DeviceSlots(RepositoryOptions options) : options_(std::move(options)) {}

  std::shared_ptr<DeviceSlot> shared();
  /// `label` names its device in metrics. The caller closes it.
  std::shared_ptr<DeviceSlot> make_own(const std::string& label);
  /// Closes the shared one in the background, if the options allow that.
  void give_up_shared();

  /// The shared one first.
  [[nodiscard]] std::vector<Device> devices() const;
  /// Closes all, also those that are made later.
  void close(const ShutdownOptions& options);

 private:
  // These need the lock.
  std::shared_ptr<DeviceSlot> add(DeviceOptions options);
  [[nodiscard]] std::vector<std::shared_ptr<DeviceSlot>> all() const;

  const RepositoryOptions options_;
  mutable std::mutex mutex_;
  std::shared_ptr<DeviceSlot> shared_;
  std::vector<std::weak_ptr<DeviceSlot>> slots_;
  bool is_closed_ = false;
};

}  // namespace cuactor::detail::serving
