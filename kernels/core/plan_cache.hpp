#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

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
  explicit PlanCache(std::size_t capacity) : capacity_(capacity) {}

  /// Null if there is none.
  std::shared_ptr<Plan> find(std::string_view key);
  /// Keeps the plan that it has for that key, if any.
  void insert(std::string key, std::shared_ptr<Plan> plan);
  void clear();

  [[nodiscard]] std::size_t size() const;

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<Plan> plan;
  };

  std::size_t capacity_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;  // the latest used first
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
};

}  // namespace cuactor::detail
