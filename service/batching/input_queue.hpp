#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <cuactor/actors/state/full_queue.hpp>
#include <cuactor/actors/state/queue_capacity.hpp>
#include <cuactor/service/batching/input.hpp>

namespace cuactor::detail {

using BatchInputs = std::vector<std::shared_ptr<BatchInput>>;

/// Where a batcher's callers and its actor meet. An input has its room from `admit` until `leave`.
/// Thread-safe.
class InputQueue {
 public:
  InputQueue(DeviceRecord& device, const BatcherOptions& options, std::size_t row_bytes)
      : device_(&device),
        row_bytes_(row_bytes),
        rows_(row_bytes, options.max_batch),
        capacity_(options.queue) {}

  /// The values are copied on this thread and under no lock, so that callers copy side by side.
  /// After an error, the caller has to withdraw the input.
  Result<void> admit(const std::shared_ptr<BatchInput>& input, std::span<const std::byte> values,
                     WhenFull when_full) {
    CUACTOR_TRY(enter(input, when_full));
    input->watch();
    Result<PinnedRow> row = rows_.take(*device_);
    CUACTOR_TRY(row);
    std::memcpy(row->data(), values.data(), row_bytes_);
    input->fill(std::move(*row));
    return {};
  }

  void close(Phase phase, Error reason) {
    const std::scoped_lock lock(mutex_);
    if (phase > phase_) {
      phase_ = phase;
      reason_ = std::move(reason);
    }
  }
  [[nodiscard]] Error reason() const {
    const std::scoped_lock lock(mutex_);
    return reason_;
  }

  /// Appends the inputs that have come. None comes after it has said that the queue is not open.
  Phase take(BatchInputs& inputs) {
    const std::scoped_lock lock(mutex_);
    std::ranges::move(arrivals_, std::back_inserter(inputs));
    arrivals_.clear();
    return phase_;
  }
  void leave() { capacity_.leave(row_bytes_); }

  RowSource& rows() { return rows_; }
  QueueLoad load() {
    const std::scoped_lock lock(mutex_);
    return capacity_.load();
  }
  [[nodiscard]] std::uint64_t overloaded() const { return overloaded_; }

 private:
  Result<void> enter(const std::shared_ptr<BatchInput>& input, WhenFull when_full) {
    std::unique_lock lock(mutex_);
    const auto status = [this] { return phase_ == Phase::open ? Result<void>{} : reason_; };
    if (status() && !capacity_.fits(row_bytes_)) {
      // No input leaves until a restart's hooks have returned.
      if (when_full == WhenFull::refuse || !may_wait_for_room() ||
          device_->recovery().is_in_hook()) {
        ++overloaded_;
        const Error refusal = capacity_.overloaded();
        let_work_advance(lock);
        return refusal;
      }
      const auto may_wait = [&] {
        let_work_advance(lock);
        return phase_ == Phase::open ? input->status() : reason_;
      };
      CUACTOR_TRY(capacity_.await(lock, row_bytes_, may_wait));
    }
    CUACTOR_TRY(status());
    arrivals_.push_back(input);
    capacity_.enter(row_bytes_);
    return {};
  }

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
