#pragma once

#include <memory>

#include <cuactor/actors/state/generation.hpp>

namespace cuactor::detail {

class DeviceRecord;
class StreamDriver;
class StreamRecord;

/// The duty to run a stream to its end, with the state that this takes. The stream's actor and its
/// supervisor share it, so a new actor carries on where a dead one stopped. If it is dropped
/// unfinished, whichever actors died, the generation fails and the stream is wound down on a
/// background thread: no future stays unsettled, and no memory is released early.
class StreamJob {
 public:
  /// A `StreamStarter`: it mails a new one to the generation's `ContextActor`.
  static std::shared_ptr<void> start(StreamRecord& record, const GenerationLease& lease,
                                     const std::shared_ptr<Generation>& generation);

  StreamJob(StreamRecord& record, GenerationLease lease, std::shared_ptr<Generation> generation);
  ~StreamJob();
  StreamJob(const StreamJob&) = delete;
  StreamJob& operator=(const StreamJob&) = delete;

  [[nodiscard]] StreamRecord& record() const { return *record_; }
  [[nodiscard]] StreamDriver& driver() const { return *driver_; }

 private:
  std::shared_ptr<DeviceRecord> device_;
  GenerationLease lease_;
  StreamRecord* record_;
  std::unique_ptr<StreamDriver> driver_;
};

}  // namespace cuactor::detail
