#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <cuactor/actors/state/queue_capacity.hpp>
#include <cuactor/service/batching/input.hpp>

namespace cuactor::detail {

using BatchInputs = std::vector<std::shared_ptr<BatchInput>>;

/// Where a batcher's callers and its actor meet. An input has its room from `admit` until `leave`.
/// Thread-safe.
class InputQueue {
 public:
  InputQueue(DeviceRecord& device, const BatcherOptions& options, std::size_t row_bytes);

  /// The values are copied on this thread and under no lock, so that callers copy side by side.
  /// After an error, the caller has to withdraw the input.
  Result<void> admit(const std::shared_ptr<BatchInput>& input, std::span<const std::byte> values,
                     WhenFull when_full);
  void close(Phase phase, Error reason);
  [[nodiscard]] Error reason() const;

  /// Appends the inputs that have come. None comes after it has said that the queue is not open.
  Phase take(BatchInputs& inputs);
  void leave() { capacity_.leave(row_bytes_); }

  RowSource& rows() { return rows_; }
  QueueLoad load();
  [[nodiscard]] std::uint64_t overloaded() const { return overloaded_; }

 private:
  Result<void> enter(const std::shared_ptr<BatchInput>& input, WhenFull when_full);

  DeviceRecord* device_;
  std::size_t row_bytes_;
  RowSource rows_;
  std::atomic<std::uint64_t> overloaded_{0};

  mutable std::mutex mutex_;
  Phase phase_ = Phase::open;
  Error reason_;
  BatchInputs arrivals_;
  QueueCapacity capacity_;
};

}  // namespace cuactor::detail
