#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/service/batching/batch.hpp>
#include <cuactor/service/batching/counters.hpp>

namespace cuactor::detail {

/// Where a batcher's callers and its actor meet. An input has its room from `enter` until it
/// leaves. Thread-safe.
///
/// Waking the actor would slow a caller who has the batcher to itself. So an input that finds no
/// other can become the *lone* one, which its caller launches. The actor counts that as a batch.
class InputQueue {
 public:
  struct News {
    /// No input comes after one that is not open, but for a lone one that is put back.
    Phase phase;
    BatchInputs arrivals;
    std::optional<std::string> lone_kind;
    /// Whether one of these inputs, or of the earlier ones, has been withdrawn since the last news.
    bool has_withdrawals;
  };

  /// All of these must outlive it.
  InputQueue(DeviceRecord& device, const BatchPolicy& policy, BatchCounters& counters,
             std::shared_ptr<Wakeup> actor);

  /// Says whether the input has become the lone one.
  Result<bool> enter(const std::shared_ptr<BatchInput>& input, WhenFull when_full,
                     bool may_be_lone);
  /// After the lone input has left, or else with it as `put_back`.
  void end_lone(const std::shared_ptr<BatchInput>& put_back);
  News take();

  void close(Phase phase, Error reason);
  [[nodiscard]] Error reason() const;
  QueueLoad load();

 private:
  Result<void> make_room(std::unique_lock<std::mutex>& lock, const BatchInput& input,
                         WhenFull when_full);

  DeviceRecord* device_;
  const BatchPolicy* policy_;
  BatchCounters* counters_;
  std::shared_ptr<Wakeup> actor_;

  mutable std::mutex mutex_;
  Phase phase_ = Phase::open;
  Error reason_;
  BatchInputs arrivals_;
  std::optional<std::string> lone_kind_;
  std::uint64_t entered_ = 0;
  std::shared_ptr<QueueCapacity> capacity_;
  std::shared_ptr<std::atomic<bool>> has_withdrawals_ = std::make_shared<std::atomic<bool>>();
};

}  // namespace cuactor::detail
