#pragma once

#include <memory>
#include <stop_token>

#include <cuactor/serving/repository/repository_record.hpp>

namespace cuactor::detail::serving {

/// What a model's actor has done in the background, because it waits. One call at a time.
struct VersionWork {
  /// Warms the instance up in its device's current generation, and gives that generation. If there
  /// is no instance, it loads one first. If the instance is beyond repair, it releases it.
  Result<std::uint64_t> bring_up(std::shared_ptr<ModelInstance>& instance) const;
  /// Gives back all that the version holds. `instance` may be null.
  void tear_down(const std::shared_ptr<ModelInstance>& instance) const;

  VersionRef version;
  std::shared_ptr<ModelLoader> loader;
  std::shared_ptr<DeviceSlot> slot;
  /// Ends the waits of `bring_up`.
  std::stop_source stop{};
};

}  // namespace cuactor::detail::serving
