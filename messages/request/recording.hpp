#pragma once

#include <cstdint>
#include <memory>

#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {

struct EventState;

/// What a request sees of a graph that is being recorded. `branch` is always one of the recording's
/// own streams. Thread-safe.
class Recording {
 public:
  virtual ~Recording() = default;

  /// Never zero, and never used twice.
  [[nodiscard]] virtual std::uint64_t id() const = 0;

  /// A request that has passed its checks.
  virtual Result<void> add(SubmitQueue& branch, const Box& request) = 0;
  /// A new buffer. It gets memory at the end: its own if a handle to it is left, else the arena's.
  virtual void adopt(SubmitQueue& branch, const TensorRef& tensor, bool zeroed) = 0;
  /// A whole buffer from `adopt`.
  virtual void add_download(const TensorRef& snapshot) = 0;
  virtual Future<void> add_event(SubmitQueue& branch, const std::shared_ptr<EventState>& event,
                                 bool timed) = 0;
  /// False if the event was not recorded here.
  virtual bool add_wait(SubmitQueue& branch, const std::shared_ptr<EventState>& event) = 0;

  /// An error once it has ended.
  virtual Result<void> status() = 0;
  /// Keeps the first error.
  virtual void fail(const Error& error) = 0;
  /// Fails the recording for one of its own requests. Gives `error` with that request's number.
  virtual Error refuse(const Error& error) = 0;
};

/// For a refused request that was sent to `queue`. If the tensor exists only in another recording,
/// the request was meant for that, and the graph would silently lack it. So this fails that
/// recording. `storage` may be null.
void fail_bypassed_recording(SubmitQueue& queue, const char* request, const char* tensor,
                             const Storage* storage);

}  // namespace cuactor::detail
