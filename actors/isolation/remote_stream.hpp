#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <cuactor/actors/isolation/remote.hpp>

namespace cuactor::detail::isolation {

/// A place in a worker's stream. One without a stream has been passed.
struct StreamPoint {
  std::shared_ptr<const StreamProgress> progress{};
  std::uint64_t serial = 0;

  [[nodiscard]] bool is_passed() const {
    return !progress || progress->passed().value_or(0) >= serial;
  }
};

struct RemoteGraph final : DeviceGraph {
  explicit RemoteGraph(WorkerLink& link) : object(link) {}

  RemoteObject object;
  /// Until they are passed, the worker may not have made these launches yet.
  std::vector<StreamPoint> launches;
};

std::unique_ptr<DeviceEvent> make_remote_event(bool timed);

/// Collects commands for a stream in the worker, and sends them with its next record or call.
class RemoteStream final : public DeviceStream {
 public:
  static Result<std::unique_ptr<DeviceStream>> start(std::shared_ptr<Remote> remote,
                                                     Priority priority);
  explicit RemoteStream(std::shared_ptr<Remote> remote) : remote_(std::move(remote)) {}
  /// A stream that runs nothing, and appends its work to `captured` instead.
  RemoteStream(std::shared_ptr<Remote> remote, std::vector<wire::Work>& captured)
      : remote_(std::move(remote)), captured_(&captured) {}
  /// Finishes what was enqueued.
  ~RemoteStream() override;

  [[nodiscard]] Remote& remote() const { return *remote_; }
  /// If this fails in the worker, the worker ends.
  Result<void> enqueue(wire::Work work);
  /// Until such work has been launched once, this waits for the launch, and so gives its error.
  Result<void> prove(wire::Work work, std::atomic<bool>& proven);
  /// Null when there is no room.
  Result<void*> allocate(std::size_t bytes);

  [[nodiscard]] Backend backend() const override { return remote_->ready().properties.backend; }
  Result<void> record(DeviceEvent& event) override;
  Result<void> wait(DeviceEvent& event) override;
  Result<void> copy(void* to, const void* from, std::size_t bytes) override;
  Result<void> zero(void* to, std::size_t bytes) override;
  Result<void> launch(DeviceGraph& graph) override;
  Result<void> synchronize() override;
  std::shared_ptr<void> renew_handles() override;
  RemoteDispatcher* dispatcher() override { return remote_.get(); }

 private:
  [[nodiscard]] WorkerLink& link() const { return remote_->link(); }
  [[nodiscard]] Result<void> status() const;
  wire::Batch close_batch(wire::Command last);
  /// Sends the batch with a record at its end: through the port if it can, or else the socket.
  void post_record(wire::Id clock, bool is_awaited);

  std::shared_ptr<Remote> remote_;
  std::vector<wire::Work>* captured_ = nullptr;
  /// Null in a capture.
  std::shared_ptr<StreamProgress> progress_;
  std::vector<wire::Command> batch_;
  std::uint64_t batches_ = 0;
  /// `Remote::poisons` at the last record.
  std::uint64_t poisons_ = 0;
  /// Whether commands were sent after the last record.
  bool has_unrecorded_ = false;
};

/// For a stream that has a dispatcher.
inline RemoteStream& as_remote(DeviceStream& stream) {
  return static_cast<RemoteStream&>(stream);
}

}  // namespace cuactor::detail::isolation
