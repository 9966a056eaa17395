#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <cuactor/device/context.hpp>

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

  /// Null without a budget.
  friend std::shared_ptr<Allowance> allowance_of(const std::shared_ptr<Budget>& budget,
                                                 std::uint64_t generation) {
    if (!budget) {
      return nullptr;
    }
    const std::scoped_lock lock(budget->mutex_);
    if (generation > budget->generation_) {
      budget->generation_ = generation;
      budget->allowance_.reset(new Allowance{budget->owner_, budget->limit_});
    }
    return budget->allowance_;
  }

 private:
  std::string owner_;
  std::size_t limit_;
  std::mutex mutex_;
  std::uint64_t generation_ = 0;
  std::shared_ptr<Allowance> allowance_;
};

}  // namespace cuactor::detail
