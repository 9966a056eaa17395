#pragma once

#include <memory>
#include <string>
#include <vector>

#include <cuactor/actors/config/options.hpp>
#include <cuactor/base/spin.hpp>
#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {

class DeviceRecord;
class Generation;
class StreamRecord;
class StreamResources;
struct Queued;

/// Where a test sees and steers a runtime. Other runtimes have none. Thread-safe.
class Hooks {
 public:
  virtual ~Hooks() = default;

  /// The options that a device is opened with in place of these.
  virtual Result<DeviceOptions> adapt(DeviceOptions options) = 0;
  /// For a device that is not isolated.
  virtual Result<std::shared_ptr<Context>> open_context(const ContextOptions& options) = 0;
  virtual void opened(std::shared_ptr<DeviceRecord> device) = 0;
  /// Before the devices close.
  virtual void shutting_down(bool drain, Clock::time_point deadline) = 0;

  /// Under the stream's lock. `client` may be null. The box and the generation last until
  /// `settling`.
  virtual void ordered(StreamRecord& stream, const Queued& request, Generation& generation,
                       const Budget* client) = 0;
  /// The names of requests that count as in flight, though the stream's actor has not begun them.
  virtual std::vector<std::string> held_back(const StreamRecord& stream) = 0;

  // For a stream's actor.

  /// If not, the stream is woken when the answer changes.
  virtual bool may_launch(Position request) = 0;
  /// In place of `Box::launch`.
  virtual Result<Progress> launch(Position request, Box& box, StreamResources& resources) = 0;
  /// Before its future settles, and after its memory is released.
  virtual void settling(Position request, const Result<void>& outcome) = 0;
  virtual void settled(Position request) = 0;
};

}  // namespace cuactor::detail
