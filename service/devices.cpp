#include <mutex>
#include <optional>

#include <cuactor/base/per_process.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/backends.hpp>
#include <cuactor/service/devices.hpp>
#include <cuactor/service/mock_listing.hpp>

namespace cuactor {
namespace {

struct Listing {
  const void* owner = nullptr;
  int devices = 1;
  std::size_t memory_bytes = 0;
};

struct Listings {
  std::mutex mutex;
  std::vector<Listing> all;
};

std::optional<Listing> latest_listing() {
  auto& listings = detail::per_process<Listings>();
  const std::scoped_lock lock(listings.mutex);
  return listings.all.empty() ? std::nullopt : std::optional(listings.all.back());
}

}  // namespace

void detail::begin_mock_listing(const void* owner, int devices, std::size_t memory_bytes) {
  auto& listings = per_process<Listings>();
  const std::scoped_lock lock(listings.mutex);
  listings.all.push_back({owner, devices, memory_bytes});
}

void detail::end_mock_listing(const void* owner) {
  auto& listings = per_process<Listings>();
  const std::scoped_lock lock(listings.mutex);
  std::erase_if(listings.all, [owner](const Listing& listing) { return listing.owner == owner; });
}

Result<std::vector<DeviceProperties>> list_devices(Backend backend) {
  if (backend != Backend::cuda && backend != Backend::mock) {
    return detail::invalid("list_devices: backend is {}, which is no Backend",
                           static_cast<int>(backend));
  }
  const std::optional<Listing> tested = latest_listing();
  if (!tested && backend == Backend::cuda) {
    return detail::describe_gpus();
  }
  const Listing mocks = tested.value_or(Listing{});
  if (mocks.devices == 0) {
    return Error{ErrorCode::no_device, "there is no device (ControllerOptions::devices = 0)"};
  }
  std::vector<DeviceProperties> devices;
  devices.reserve(static_cast<std::size_t>(mocks.devices));
  for (int ordinal = 0; ordinal < mocks.devices; ++ordinal) {
    devices.push_back(
        detail::describe_mock({.ordinal = ordinal, .memory_limit = mocks.memory_bytes}));
  }
  return devices;
}

}  // namespace cuactor
