#include <algorithm>
#include <chrono>
#include <utility>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/serving/repository/device_slot.hpp>

namespace cuactor::detail::serving {

DeviceSlot::DeviceSlot(DeviceOptions device, RuntimeOptions runtime)
    : device_options_(std::move(device)), runtime_options_(std::move(runtime)) {}

Result<Device> DeviceSlot::open() {
  const Clock::time_point asked = Clock::now();
  const std::scoped_lock opening(opening_);
  if (std::optional<Device> current = device(); current && current->status()) {
    return std::move(*current);
  }
  if (failed_at_ > asked) {
    return failure_;
  }

  const auto runtime = std::make_shared<Runtime>(runtime_options_);
  std::unique_lock lock(mutex_);
  if (is_closed_) {
    return repository_has_shut_down();
  }
  const std::shared_ptr<Runtime> lost = std::exchange(runtime_, runtime);
  lock.unlock();
  if (lost) {  // First, so that its memory is free for the new one.
    lost->shutdown({.drain = false, .timeout = std::chrono::seconds(1)});
  }

  Result<Device> opened = runtime->open(device_options_);
  if (!opened) {
    failure_ = opened.error();
    failed_at_ = Clock::now();
    return opened;
  }
  std::optional<Device> replaced = *opened;  // Outlives the lock.
  const std::scoped_lock publishing(mutex_);
  if (is_closed_) {
    return repository_has_shut_down();
  }
  device_.swap(replaced);
  return opened;
}

std::optional<Device> DeviceSlot::device() const {
  const std::scoped_lock lock(mutex_);
  return device_;
}

void DeviceSlot::close(const ShutdownOptions& options) {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  const std::shared_ptr<Runtime> runtime = runtime_;
  const std::optional<Device> closed = std::exchange(device_, std::nullopt);
  lock.unlock();
  if (runtime) {
    runtime->shutdown(options);
  }
}

std::shared_ptr<DeviceSlot> DeviceSlots::shared() {
  const std::scoped_lock lock(mutex_);
  if (!shared_) {
    DeviceOptions options = options_.device;
    if (!options.isolated) {
      options.isolation = {};  // It is meant for the models with workers of their own.
    }
    shared_ = add(std::move(options));
  }
  return shared_;
}

std::shared_ptr<DeviceSlot> DeviceSlots::make_own(const std::string& label) {
  DeviceOptions own = options_.device;
  own.isolated = true;
  own.observing.label = label;
  const std::scoped_lock lock(mutex_);
  return add(std::move(own));
}

void DeviceSlots::give_up_shared() {
  std::unique_lock lock(mutex_);
  if (options_.close_unused_device && shared_) {
    std::shared_ptr<DeviceSlot> unused = std::exchange(shared_, nullptr);
    lock.unlock();
    ThreadPool::for_continuations().post([unused = std::move(unused)] { unused->close(); });
  }
}

std::shared_ptr<DeviceSlot> DeviceSlots::add(DeviceOptions options) {
  auto slot = std::make_shared<DeviceSlot>(std::move(options), options_.runtime);
  if (is_closed_) {
    slot->close();  // It has nothing to wait for.
  }
  std::erase_if(slots_, [](const auto& other) { return other.expired(); });
  slots_.push_back(slot);
  return slot;
}

std::vector<std::shared_ptr<DeviceSlot>> DeviceSlots::all() const {
  std::vector<std::shared_ptr<DeviceSlot>> alive;
  for (const auto& weak : slots_) {
    if (auto slot = weak.lock()) {
      const auto place = slot == shared_ ? alive.begin() : alive.end();
      alive.insert(place, std::move(slot));
    }
  }
  return alive;
}

std::vector<Device> DeviceSlots::devices() const {
  std::unique_lock lock(mutex_);
  const auto slots = all();
  lock.unlock();
  std::vector<Device> open;
  for (const auto& slot : slots) {
    if (std::optional<Device> device = slot->device()) {
      open.push_back(std::move(*device));
    }
  }
  return open;
}

// All at once, so that the devices' timeouts do not add up.
void DeviceSlots::close(const ShutdownOptions& options) {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  const auto slots = all();
  lock.unlock();
  std::vector<Future<void>> closings;
  for (const auto& slot : slots) {
    Promise<void> closed(nullptr);
    closings.push_back(Futures::of(closed));
    ThreadPool::for_continuations().post([slot, options, closed = std::move(closed)]() mutable {
      slot->close(options);
      closed.settle({});
    });
  }
  for (const Future<void>& closing : closings) {
    static_cast<void>(closing.get());
  }
}

}  // namespace cuactor::detail::serving
