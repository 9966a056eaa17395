#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <cuactor/device/memory/memory_quota.hpp>

namespace cuactor::detail {

/// A client's name and share of device memory. Each generation counts afresh, since a stale
/// tensor must not keep its owner from making a new one. Thread-safe.
class Budget {
 public:
  /// A limit of zero stands for none.
  Budget(std::string owner, std::size_t limit)
      : owner_(std::move(owner)),
        limit_(limit == 0 ? std::numeric_limits<std::size_t>::max() : limit) {}

  [[nodiscard]] const std::string& owner() const { return owner_; }

  std::shared_ptr<ClientQuota> in(std::uint64_t generation) {
    const std::scoped_lock lock(mutex_);
    if (generation > generation_) {
      generation_ = generation;
      quota_ = std::make_shared<ClientQuota>(owner_, limit_);
    }
    return quota_;
  }

 private:
  std::string owner_;
  std::size_t limit_;
  std::mutex mutex_;
  std::uint64_t generation_ = 0;
  std::shared_ptr<ClientQuota> quota_;
};

}  // namespace cuactor::detail
