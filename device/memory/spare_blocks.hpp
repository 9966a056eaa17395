#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <unordered_map>
#include <utility>

namespace cuactor::detail {

/// Freed device blocks that can be had again by their addresses, since a captured library call is
/// good for one set of addresses only. Thread-safe.
class SpareBlocks {
 public:
  using Blocks = std::unordered_map<void*, std::size_t>;

  /// Gives the blocks that have to go, so that at most `limit` bytes stay.
  Blocks add(void* address, std::size_t bytes, std::size_t limit) {
    const std::scoped_lock lock(mutex_);
    Blocks evicted;
    if (bytes_ + bytes > limit) {
      evicted.swap(blocks_);
      bytes_ = 0;
    }
    (bytes > limit ? evicted : blocks_).emplace(address, bytes);
    bytes_ += bytes > limit ? 0 : bytes;
    return evicted;
  }
  /// Null addresses are skipped.
  [[nodiscard]] bool has_all(std::span<void* const> addresses) const {
    const std::scoped_lock lock(mutex_);
    for (void* address : addresses) {
      if (address != nullptr && !blocks_.contains(address)) {
        return false;
      }
    }
    return true;
  }
  bool take(void* address, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = blocks_.find(address);
    if (found == blocks_.end() || found->second != bytes) {
      return false;
    }
    blocks_.erase(found);
    bytes_ -= bytes;
    return true;
  }
  [[nodiscard]] std::size_t bytes() const {
    const std::scoped_lock lock(mutex_);
    return bytes_;
  }
  Blocks take_all() {
    const std::scoped_lock lock(mutex_);
    bytes_ = 0;
    return std::exchange(blocks_, {});
  }

 private:
  mutable std::mutex mutex_;
  Blocks blocks_;
  std::size_t bytes_ = 0;
};

}  // namespace cuactor::detail
