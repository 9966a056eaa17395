#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <cuactor/base/fork_guard.hpp>
#include <cuactor/device/memory/block_pool.hpp>
#include <cuactor/device/memory/memory_resource.hpp>

namespace cuactor::detail {

/// Hands out host memory that a device can copy to and from directly. All generations of an
/// isolated device share one. Thread-safe.
class PinnedAllocator : public std::enable_shared_from_this<PinnedAllocator> {
 public:
  PinnedAllocator(BlockPool::Source source, std::size_t limit)
      : take_from_system_(source.take), pool_(std::move(source), limit) {}

  Result<Memory> allocate(std::size_t bytes);
  /// Null unless a cached block fits. It never asks the system.
  Memory take_cached(std::size_t bytes);
  /// Gives cached memory back to the system. May wait for running work.
  void trim() { pool_.trim(); }

  [[nodiscard]] std::size_t live_bytes() const { return pool_.live_bytes(); }
  /// In use or cached.
  [[nodiscard]] std::size_t reserved_bytes() const { return pool_.reserved_bytes(); }

 private:
  Memory own(void* address, std::size_t bytes);

  ForkGuard fork_guard_;
  BlockPool::Take take_from_system_;
  BlockPool pool_;
};

}  // namespace cuactor::detail
