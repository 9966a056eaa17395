#include <chrono>
#include <thread>
#include <utility>

#include <cuactor/base/shortage.hpp>
#include <cuactor/serving/repository/version_work.hpp>

namespace cuactor::detail::serving {
namespace {

/// The device's health, once no restart is under way. The restart's time limit bounds the wait.
Result<Health> settled_health(const Device& device, const std::stop_token& stop) {
  for (Backoff backoff; !stop.stop_requested(); std::this_thread::sleep_for(backoff.next())) {
    CUACTOR_TRY(device.status());
    if (Health health = device.health(); health.state != DeviceState::restarting) {
      return health;
    }
  }
  return repository_has_shut_down();
}

}  // namespace

Result<std::uint64_t> VersionWork::bring_up(std::shared_ptr<ModelInstance>& instance) const {
  const auto discard = [&] {
    version->let_go();
    version->inherit(std::exchange(instance, nullptr)->release());
  };
  // The health does not say whose weights could not be read again. A new load finds out.
  if (instance) {
    const Result<Health> health = settled_health(instance->device(), stop.get_token());
    if (!health || health->hook_error) {
      discard();
    }
  }
  if (stop.stop_requested()) {
    return repository_has_shut_down();
  }
  const Result<Device> device = instance ? instance->device() : slot->open();
  CUACTOR_TRY(device);
  const Result<Health> before = settled_health(*device, stop.get_token());
  CUACTOR_TRY(before);

  const auto load_and_warm_up = [&]() -> Result<void> {
    if (!instance) {
      const Result<std::shared_ptr<ModelInstance>> loaded = ModelInstance::load(
          *device, version->label(), version->settings(), *loader, stop.get_token());
      CUACTOR_TRY(loaded);
      instance = *loaded;
    }
    return instance->warm_up(version->settings(), stop.get_token());
  };
  const Result<void> warm = load_and_warm_up();
  // After another fault, nothing is warm, and an error says nothing about the model.
  if (const Health after = device->health();
      after.error && (after.generation != before->generation || after.state == DeviceState::lost)) {
    return *after.error;
  }
  if (warm) {
    return before->generation;
  }
  // A queue that is full of runs from before the restart is no reason to load again.
  if (instance && warm.error().code != ErrorCode::overloaded) {
    discard();
  }
  return warm.error();
}

void VersionWork::tear_down(const std::shared_ptr<ModelInstance>& instance) const {
  version->let_go();
  if (version->settings().own_worker) {
    slot->close();
  }
  if (instance) {
    version->inherit(instance->release());
  }
  loader->forget();
}

}  // namespace cuactor::detail::serving
