#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include <cuactor/base/fork_guard.hpp>
#include <cuactor/device/memory/memory_quota.hpp>
#include <cuactor/device/memory/memory_resource.hpp>
#include <cuactor/device/memory/spare_blocks.hpp>

namespace cuactor::detail {

/// Hands out a device's memory, within the limits of the device and of its clients. Thread-safe.
class DeviceAllocator : public std::enable_shared_from_this<DeviceAllocator> {
 public:
  /// A `limit` of zero stands for all of `device_bytes`.
  DeviceAllocator(std::unique_ptr<MemoryResource> resource, std::size_t device_bytes,
                  std::size_t limit);
  DeviceAllocator(const DeviceAllocator&) = delete;
  DeviceAllocator& operator=(const DeviceAllocator&) = delete;
  ~DeviceAllocator();

  /// For work that is ordered after this point of `stream`. It counts against `quota`, if there is
  /// one. With `again`, it is the spare block at that address if there is one, and in any case
  /// becomes a spare block when it is freed.
  Result<Memory> allocate(std::size_t bytes, DeviceStream& stream,
                          std::shared_ptr<ClientQuota> quota = nullptr,
                          std::optional<void*> again = std::nullopt);
  /// The same for a trial run that can be done without. It takes at most a quarter of what is free,
  /// so that requests seldom go short because of it.
  Result<Memory> allocate_for_trial(std::size_t bytes, DeviceStream& stream);
  [[nodiscard]] bool has_spare(std::span<void* const> blocks) const {
    return spare_.has_all(blocks);
  }
  /// Gives spare and cached memory back to the system. May wait for running work.
  void trim();

  [[nodiscard]] const MemoryQuota& quota() const { return quota_; }
  /// What the resource can give without asking the system.
  [[nodiscard]] std::size_t cached_bytes() const { return resource_->cached_bytes(); }
  /// In use or cached.
  [[nodiscard]] std::size_t reserved_bytes() const {
    return quota_.live_bytes() + spare_.bytes() + resource_->cached_bytes();
  }

  // A worker process serves its parent straight from the resource, and the parent keeps the limit.

  MemoryResource& resource() { return *resource_; }
  /// Zero if only the size of the device bounds its memory.
  [[nodiscard]] std::size_t own_limit() const { return has_own_limit_ ? quota_.limit() : 0; }
  /// What the parent has in use, for `allocate_for_trial` to leave alone.
  void set_parents_bytes(std::size_t bytes) { parents_bytes_ = bytes; }

 private:
  Result<void*> take_within_limit(std::size_t bytes, DeviceStream& stream, void* spare);
  /// Whether there were any.
  bool give_back_all(const SpareBlocks::Blocks& blocks);
  std::size_t available_bytes();

  ForkGuard fork_guard_;
  std::unique_ptr<MemoryResource> resource_;
  MemoryQuota quota_;
  /// Whether the limit is ours to keep, rather than the size of the device.
  bool has_own_limit_;
  std::atomic<std::size_t> parents_bytes_{0};
  SpareBlocks spare_;
};

/// The error for device memory that cannot be had.
Error shortage(std::size_t requested, std::size_t available);

}  // namespace cuactor::detail
