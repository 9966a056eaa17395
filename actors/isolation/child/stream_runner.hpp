#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <cuactor/actors/isolation/child/worker_device.hpp>
#include <cuactor/actors/isolation/codec.hpp>
#include <cuactor/actors/isolation/stream_port.hpp>

namespace cuactor::detail::isolation {

/// One real stream: it executes the parent's commands in order, and reports the events that it
/// passes. It is among the device's objects from its start to its end, and one actor runs it.
class StreamRunner {
 public:
  StreamRunner(WorkerDevice& device, const wire::StartStream& order,
               std::unique_ptr<DeviceStream> stream)
      : device_(&device),
        id_(order.stream),
        port_(reinterpret_cast<StreamPort*>(device.shared() + order.port)),
        stream_(std::move(stream)) {}

  /// Returns once the parent has ended the stream.
  void run();
  /// For a batch that came over the socket. From any thread.
  void post(wire::Id call, wire::Batch batch);

 private:
  struct Job {
    wire::Id call;
    wire::Batch batch;
    std::size_t done = 0;
    bool was_held = false;
  };

  [[nodiscard]] bool is_busy() const { return job_ || !events_.empty(); }
  /// After `waited` without progress.
  void rest(Clock::duration waited);
  /// Makes the next batch the job, if there is none yet and that has come.
  bool take_job();
  bool advance();
  /// Nothing while the command has to be held.
  std::optional<Result<wire::Value>> execute(const wire::Command& command);
  Result<void> record(const wire::Record& command);
  bool report_passed();

  WorkerDevice* device_;
  wire::Id id_;
  StreamPort* port_;
  std::unique_ptr<DeviceStream> stream_;
  /// For the batches in the port.
  wire::Decoder decoder_;
  std::uint64_t next_batch_ = 1;
  std::optional<Job> job_;
  /// For the work since the last record.
  KeepAlive kept_;
  /// By their serials.
  PendingEvents events_;
  /// The last record that asked for a `Passed`.
  std::uint64_t awaited_ = 0;
  /// How long the device took to pass the last event.
  Clock::duration last_wait_{};
  bool ended_ = false;

  std::mutex mutex_;
  std::deque<Job> inbox_;
};

}  // namespace cuactor::detail::isolation
