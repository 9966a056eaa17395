#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <cuactor/base/async/wakeup.hpp>
#include <cuactor/device/context.hpp>

namespace cuactor::detail {

/// What launched work needs until the device has finished it.
using KeepAlive = std::vector<std::shared_ptr<void>>;

/// How far a stream has got: the events that its actor has recorded and not yet seen passed, each
/// with the last request before it. Only the actor changes them.
class PendingEvents {
 public:
  /// For other streams: the event to wait for so as to follow request `sequence`, or null if that
  /// has finished. An event that is not yet recorded would count as passed, so until then this
  /// gives nothing, and notifies `watcher`, if there is one, at the next event.
  std::optional<std::shared_ptr<DeviceEvent>> event_after(std::uint64_t sequence, Wakeup* watcher);
  /// The last request that the device has finished.
  [[nodiscard]] std::uint64_t completed() const {
    return completed_.load(std::memory_order_acquire);
  }
  /// The last request that has been launched.
  [[nodiscard]] std::uint64_t recorded() const { return recorded_; }

  /// For the actor.
  [[nodiscard]] bool empty() const { return pending_.empty(); }

  /// Records an event after request `sequence`, and holds `kept` until that is passed.
  Result<void> record(std::uint64_t sequence, Context& context, DeviceStream& stream,
                      KeepAlive kept = {});
  /// Asks the device about the oldest event, and moves `completed` on if it was passed.
  Result<bool> pass_oldest();
  /// Drops all events. What was not completed never will be.
  void clear();
  /// Counts all up to `sequence` as finished. Only while no event is pending.
  void skip_to(std::uint64_t sequence);

 private:
  struct Pending {
    std::uint64_t sequence;
    std::shared_ptr<DeviceEvent> event;
    KeepAlive kept;
    /// Another stream may be about to wait for the event, so it must not be recorded again.
    bool lent = false;
  };

  std::atomic<std::uint64_t> completed_{0};
  std::atomic<std::uint64_t> recorded_{0};
  std::mutex mutex_;
  std::deque<Pending> pending_;
  std::vector<Wakeup*> watchers_;
  std::vector<std::shared_ptr<DeviceEvent>> spare_;
};

}  // namespace cuactor::detail
