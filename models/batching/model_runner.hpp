#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include <cuactor/models/batching/batch_rules.hpp>
#include <cuactor/service/batching/counters.hpp>

namespace cuactor::detail::ir {

/// Runs batches of `QueuedRun`s through a model. It has nothing to rebuild after a restart, since
/// the model's caches see to that by themselves. Thread-safe.
class ModelRunner final : public BatchRunner {
 public:
  ModelRunner(std::shared_ptr<BatchRules> rules, std::shared_ptr<BatchCounters> counters)
      : rules_(std::move(rules)), counters_(std::move(counters)) {}

  bool is_ready(std::uint64_t generation) override;
  Future<void> launch(const std::shared_ptr<Batch>& batch) override;

 private:
  std::shared_ptr<BatchRules> rules_;
  std::shared_ptr<BatchCounters> counters_;
  /// The latest generation whose start was seen to be over.
  std::atomic<std::uint64_t> serving_{0};
};

}  // namespace cuactor::detail::ir
