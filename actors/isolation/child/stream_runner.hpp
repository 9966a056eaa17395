#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <cuactor/actors/isolation/child/worker_device.hpp>
#include <cuactor/base/async/poller.hpp>

namespace cuactor::detail::isolation {

/// One real stream: it executes the parent's commands in order, and reports the events that it
/// passes. It is among the device's objects from its start to its end, and one actor takes its
/// turns.
class StreamRunner final : public Poller {
 public:
  /// `wake` asks the actor for a turn.
  StreamRunner(WorkerDevice& device, wire::Id id, std::unique_ptr<DeviceStream> stream,
               std::function<void()> wake)
      : device_(&device), id_(id), stream_(std::move(stream)), wakeup_(std::move(wake)) {}

  /// From any thread.
  void post(wire::Id call, std::vector<wire::Command> commands);

 private:
  struct Job {
    wire::Id call;
    std::vector<wire::Command> commands;
    std::size_t done = 0;
  };
  struct Pending {
    std::uint64_t serial;
    std::shared_ptr<DeviceEvent> event;
    Kept kept;
    /// Another stream may be about to wait for the event, so it must not be recorded again.
    bool lent = false;
  };

  /// For other streams: the event to wait for, or null if it was passed. An event that is not yet
  /// recorded would count as passed, so until then this gives nothing.
  std::optional<std::shared_ptr<DeviceEvent>> event_of(std::uint64_t serial);

  Wakeup& wakeup() override { return wakeup_; }
  Step step() override;
  Clock::duration choose_pause(Clock::duration waited) override;

  bool advance();
  /// Nothing while the command has to be held.
  std::optional<Result<wire::Value>> execute(const wire::Command& command);
  Result<void> record(const wire::Record& command);
  bool report_passed();

  WorkerDevice* device_;
  wire::Id id_;
  std::unique_ptr<DeviceStream> stream_;
  Wakeup wakeup_;
  std::deque<Job> jobs_;
  /// For the work since the last record.
  Kept kept_;
  std::vector<std::shared_ptr<DeviceEvent>> spare_events_;
  bool ended_ = false;

  std::mutex mutex_;
  std::deque<Job> inbox_;
  /// Only the actor changes these two.
  std::deque<Pending> pending_;
  std::uint64_t recorded_ = 0;
};

}  // namespace cuactor::detail::isolation
