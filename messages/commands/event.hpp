#pragma once

#include <chrono>
#include <memory>

#include <cuactor/base/async/future.hpp>

namespace cuactor {

class Event;

namespace detail {
class SubmitQueue;
struct EventState;

Future<void> record_event(SubmitQueue& queue, const Event& event);
Future<void> wait_for_event(SubmitQueue& queue, const Event& event);
/// Sends a request that only takes its place in the order.
Future<void> synchronize(SubmitQueue& queue);
}  // namespace detail

struct EventOptions {
  /// Whether the device notes the time of each recording, for `time_since`.
  bool timing = false;
};

/// A point in a stream, which `record` sets and `wait` makes another stream follow. Requests that
/// share a buffer need none. An event that was never recorded is complete.
///
/// It is thread-safe, and copies name the same event. Each call refers to the latest recording so
/// far, and a later one does not affect it.
class Event {
 public:
  Event() : Event(EventOptions{}) {}
  explicit Event(const EventOptions& options);
  // Declared so that a move copies, and no handle is ever empty.
  Event(const Event&) = default;
  Event& operator=(const Event&) = default;
  ~Event() = default;

  /// Whether the device has passed the point. It does not wait.
  [[nodiscard]] Result<bool> query() const;
  /// Settles when the device has passed the point. As with `synchronize`, an earlier request that
  /// failed does not make it fail.
  [[nodiscard]] Future<void> completion() const;
  /// The device's time from `start` to this, once it has passed both. Both need `timing`, and a
  /// recording on the same device.
  [[nodiscard]] Future<std::chrono::nanoseconds> time_since(const Event& start) const;

 private:
  friend Future<void> detail::record_event(detail::SubmitQueue& queue, const Event& event);
  friend Future<void> detail::wait_for_event(detail::SubmitQueue& queue, const Event& event);

  std::shared_ptr<detail::EventState> state_;
};

}  // namespace cuactor
