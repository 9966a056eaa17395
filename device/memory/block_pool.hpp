#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

namespace cuactor::detail {

/// Keeps freed blocks by size class and lends the latest one out again. It serves as the pinned
/// pool, as the mock's device memory and as the cache of a worker's. Thread-safe.
class BlockPool {
 public:
  /// Gives null when there is no room.
  using Take = std::function<void*(std::size_t)>;
  /// Where blocks come from.
  struct Source {
    Take take;
    std::function<void(void*)> give_back;
  };

  /// The pool never holds more than `limit` bytes, lent and cached together.
  BlockPool(Source source, std::size_t limit);
  ~BlockPool();
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;

  /// Null when there is no room, even without the cached blocks.
  void* take(std::size_t bytes) { return take(bytes, source_.take); }
  /// The same, with `fresh` in place of the source's `take`.
  void* take(std::size_t bytes, const Take& fresh);
  /// Null unless a cached block fits.
  void* take_cached(std::size_t bytes);
  void give_back(void* block, std::size_t bytes);
  /// Returns the cached blocks to the source.
  void trim();

  [[nodiscard]] std::size_t limit() const { return limit_; }
  [[nodiscard]] std::size_t live_bytes() const;
  [[nodiscard]] std::size_t reserved_bytes() const;
  /// With blocks that are being taken from the source.
  [[nodiscard]] std::size_t cached_bytes() const;

 private:
  void* take_new(std::size_t size, const Take& fresh);

  Source source_;
  std::size_t limit_;
  mutable std::mutex mutex_;
  std::map<std::size_t, std::vector<void*>> cached_;
  std::size_t live_ = 0;
  std::size_t reserved_ = 0;
};

}  // namespace cuactor::detail
