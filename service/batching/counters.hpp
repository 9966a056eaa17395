#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/actors/state/observer.hpp>
#include <cuactor/service/batching/batch.hpp>

namespace cuactor::detail {

class DeviceRecord;

/// What `BatcherStatistics` and `ModelStatistics` are made of.
struct BatchTotals {
  struct OfSize {
    std::size_t rows = 0;
    std::uint64_t batches = 0;
    std::chrono::nanoseconds time{};
  };

  BatchCounts counts{};
  std::uint64_t overlapped_batches = 0;
  /// Both are summed over the inputs.
  std::chrono::nanoseconds queue_time{};
  std::chrono::nanoseconds run_time{};
  /// Those that have ended, in ascending order of their rows.
  std::vector<OfSize> by_size{};
};

/// Counts one batcher's work, for its own statistics and for its device's metrics. Thread-safe. No
/// other lock is taken under its own.
class BatchCounters {
 public:
  /// Metrics show the counts under `name`.
  BatchCounters(DeviceRecord& device, std::string_view name, std::size_t max_batch);

  /// For a batch that goes to the device now, filled up to `size` rows. Gives the label for its
  /// requests, which is empty unless the device keeps a trace.
  std::string count_start(Batch& batch, std::size_t size);
  /// It passes over a batch whose start was not counted.
  void count_end(const Batch& batch);
  void count_refusal();

  [[nodiscard]] BatchTotals totals() const;

 private:
  std::shared_ptr<DeviceRecord> device_;
  /// Null unless the device has metrics.
  Observer* observer_;
  std::string name_;
  std::size_t max_batch_;

  mutable std::mutex mutex_;
  BatchTotals totals_;
};

}  // namespace cuactor::detail
