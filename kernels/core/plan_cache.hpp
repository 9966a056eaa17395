#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>

#include <cuactor/base/lru_cache.hpp>
#include <cuactor/kernels/core/kernel.hpp>

namespace cuactor::detail {

/// Writes into `key` everything that a plan may depend on: the kernel, every parameter, and each
/// tensor's dtype, shape, strides and alignment. The stream is part of it too, so that no two
/// threads ever run one plan.
void write_plan_key(std::string& key, std::size_t stream, const Kernel& kernel,
                    const Arguments& arguments);

/// A device's plans, of which the least recently used goes first. Thread-safe.
class PlanCache {
 public:
  explicit PlanCache(std::size_t capacity) : plans_(capacity) {}

  /// Null if there is none.
  std::shared_ptr<Plan> find(const std::string& key);
  /// Keeps the plan that it has for that key, if any.
  void insert(std::string key, std::shared_ptr<Plan> plan);
  void clear();

  [[nodiscard]] std::size_t size() const;

 private:
  using Plans = LruCache<std::string, std::shared_ptr<Plan>>;

  mutable std::mutex mutex_;
  Plans plans_;
};

}  // namespace cuactor::detail
