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
  KeepAlive kept_;
  /// By their serials.
  PendingEvents events_;
  bool ended_ = false;

  std::mutex mutex_;
  std::deque<Job> inbox_;
};

}  // namespace cuactor::detail::isolation
