#pragma once

#include <memory>
#include <vector>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/service/batching/batch.hpp>
#include <cuactor/service/batching/counters.hpp>

namespace cuactor::detail {

/// The beginning and the end of one batch, on the actor or on a lone input's threads. At the end,
/// it decides which inputs get another attempt. It has no state of its own.
class BatchAttempts {
 public:
  struct Launched {
    std::shared_ptr<Batch> batch;
    Future<void> done;
  };

  struct Verdict {
    Result<void> outcome{};
    /// Those that are to get the outcome.
    BatchInputs answered{};
    /// The batches in which the others are to be sent again. They are no longer claimed.
    std::vector<BatchInputs> repeats{};
  };

  /// All of these must outlive it.
  BatchAttempts(DeviceRecord& device, const BatchPolicy& policy, BatchRunner& runner,
                BatchCounters& counters)
      : device_(&device), policy_(&policy), runner_(&runner), counters_(&counters) {}

  /// Withdraws the inputs whose deadline or stop token says so, and launches the others. The batch
  /// is null if none is left.
  [[nodiscard]] Launched launch(BatchInputs inputs, bool overlaps) const;
  /// `outcome` is that of its future.
  [[nodiscard]] Verdict finish(const Batch& batch, const Result<void>& outcome) const;

 private:
  void sort_out_failure(const Batch& batch, Verdict& verdict) const;
  void sort_out_loss(const Batch& batch, Verdict& verdict) const;

  DeviceRecord* device_;
  const BatchPolicy* policy_;
  BatchRunner* runner_;
  BatchCounters* counters_;
};

}  // namespace cuactor::detail
