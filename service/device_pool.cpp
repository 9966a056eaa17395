#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/service/device_pool.hpp>

namespace cuactor {
namespace {

/// Keeps the sum over all leases from overflowing.
constexpr std::size_t heaviest_lease = std::size_t{1} << 32U;

/// The least is the best.
struct Standing {
  bool is_ailing = false;
  std::size_t load = 0;

  auto operator<=>(const Standing&) const = default;
};

/// Nothing for a device that takes no more requests.
std::optional<Standing> standing_of(const Device& device) {
  const Health health = device.health();
  if (health.state == DeviceState::lost || health.state == DeviceState::shut_down) {
    return std::nullopt;
  }
  // After a failed hook, requests fail at once. So the device would always look the least loaded.
  Standing standing{health.state != DeviceState::ready || health.hook_error.has_value()};
  for (detail::StreamRecord* stream : detail::Handles::record(device).streams()) {
    standing.load += stream->load().requests;
  }
  return standing;
}

Error none_left(const std::vector<Device>& devices) {
  auto cause = std::make_shared<const Error>(devices.front().status().error());
  const ErrorCode code = cause->code;
  return detail::caused_by(code, "DevicePool::pick: no device takes requests", std::move(cause));
}

}  // namespace

struct DevicePool::State {
  explicit State(std::vector<Device> given) : devices(std::move(given)), leased(devices.size()) {}

  const std::vector<Device> devices;
  std::vector<std::atomic<std::size_t>> leased;
  detail::ForkGuard fork_guard;
  /// So that each pick sees the lease of the one before.
  std::mutex mutex;
  std::size_t next = 0;
};

Result<DevicePool> DevicePool::make(std::vector<Device> devices) {
  if (devices.empty()) {
    return detail::invalid("DevicePool::make: there are no devices");
  }
  for (std::size_t later = 1; later < devices.size(); ++later) {
    for (std::size_t earlier = 0; earlier < later; ++earlier) {
      if (devices[earlier].default_stream() == devices[later].default_stream()) {
        return detail::invalid("DevicePool::make: devices {} and {} are the same", earlier, later);
      }
    }
  }
  return DevicePool(std::make_shared<State>(std::move(devices)));
}

const std::vector<Device>& DevicePool::devices() const {
  return state_->devices;
}

Result<DevicePool::Lease> DevicePool::pick(std::size_t requests) const {
  State& pool = *state_;
  if (pool.fork_guard.is_inherited()) {
    return detail::ForkGuard::inherited();
  }
  const std::scoped_lock lock(pool.mutex);
  const std::size_t none = pool.devices.size();
  std::size_t chosen = none;
  Standing best;
  for (std::size_t turn = 0; turn < pool.devices.size(); ++turn) {
    const std::size_t index = (pool.next + turn) % pool.devices.size();
    // First, so that work whose lease is dropped meanwhile is seen among the requests.
    const std::size_t leased = pool.leased[index];
    if (std::optional<Standing> standing = standing_of(pool.devices[index])) {
      standing->load += leased;
      if (chosen == none || *standing < best) {
        best = *standing;
        chosen = index;
      }
    }
  }
  if (chosen == none) {
    return none_left(pool.devices);
  }
  pool.next = chosen + 1;
  const std::size_t weight = std::min(requests, heaviest_lease);
  pool.leased[chosen] += weight;
  return Lease(pool.devices[chosen], chosen,
               {nullptr, [state = state_, chosen, weight](void* /*nothing*/) {
                  state->leased[chosen] -= weight;
                }});
}

}  // namespace cuactor
