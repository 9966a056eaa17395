#include <algorithm>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/device/memory/device_allocator.hpp>

namespace cuactor::detail {

Error shortage(std::size_t requested, std::size_t available) {
  return failure(ErrorCode::out_of_memory,
                 "{} bytes of device memory were requested, but {} are available", requested,
                 available);
}

DeviceAllocator::DeviceAllocator(std::unique_ptr<MemoryResource> resource, std::size_t device_bytes,
                                 std::size_t limit)
    : resource_(std::move(resource)),
      quota_(limit == 0 ? device_bytes : std::min(limit, device_bytes)),
      has_own_limit_(limit == quota_.limit()) {}

DeviceAllocator::~DeviceAllocator() {
  give_back_all(spare_.take_all());
}

Result<Memory> DeviceAllocator::allocate(std::size_t bytes, DeviceStream& stream,
                                         std::shared_ptr<ClientQuota> quota,
                                         std::optional<void*> again) {
  if (bytes == 0) {
    return Memory{};
  }
  if (quota && !quota->try_add(bytes)) {
    return failure(ErrorCode::out_of_memory,
                   "{} bytes of device memory were requested, but {} are available to client {} "
                   "(memory_limit = {})",
                   bytes, quota->available_bytes(), quota->client, quota->limit());
  }
  const Result<void*> address = take_within_limit(bytes, stream, again.value_or(nullptr));
  if (!address) {
    if (quota) {
      quota->remove(bytes);
    }
    return address.error();
  }
  return Memory(*address, [self = shared_from_this(), bytes, quota = std::move(quota),
                           is_kept = again.has_value()](void* block) {
    if (self->fork_guard_.is_inherited()) {
      return;
    }
    if (is_kept) {
      self->give_back_all(self->spare_.add(block, bytes, self->quota_.limit() / 16));
    } else {
      self->resource_->give_back(block, bytes);
    }
    self->quota_.remove(bytes);
    if (quota) {
      quota->remove(bytes);
    }
  });
}

Result<void*> DeviceAllocator::take_within_limit(std::size_t bytes, DeviceStream& stream,
                                                 void* spare) {
  // A request that is going to fail must not make another one fail meanwhile. So it is counted in
  // advance only where a limit needs that, and then only if it fits.
  const std::size_t counted = has_own_limit_ ? bytes : 0;
  if (bytes > quota_.available_bytes() || !quota_.try_add(counted)) {
    return shortage(bytes, available_bytes());
  }
  Result<void*> address =
      spare != nullptr && spare_.take(spare, bytes) ? spare : resource_->take(bytes, stream);
  if (address && *address == nullptr && give_back_all(spare_.take_all())) {
    address = resource_->take(bytes, stream);
  }
  if (!address || *address == nullptr) {
    quota_.remove(counted);
    return address ? shortage(bytes, available_bytes()) : address.error();
  }
  quota_.add(bytes - counted);
  return address;
}

Result<Memory> DeviceAllocator::allocate_for_trial(std::size_t bytes, DeviceStream& stream) {
  if (const std::size_t spare = available_bytes() / 4; bytes > spare) {
    return failure(ErrorCode::out_of_memory,
                   "a trial run needs {} bytes of device memory, but {} are to spare", bytes,
                   spare);
  }
  return allocate(bytes, stream);
}

void DeviceAllocator::trim() {
  give_back_all(spare_.take_all());
  resource_->trim();
}

bool DeviceAllocator::give_back_all(const SpareBlocks::Blocks& blocks) {
  for (const auto& [address, bytes] : blocks) {
    resource_->give_back(address, bytes);
  }
  return !blocks.empty();
}

std::size_t DeviceAllocator::available_bytes() {
  const std::size_t used = std::min(quota_.limit(), quota_.live_bytes() + parents_bytes_);
  return std::min(quota_.limit() - used, resource_->free_bytes() + spare_.bytes());
}

}  // namespace cuactor::detail
