#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>

#include <cuactor/base/async/future.hpp>
#include <cuactor/messages/request/cancel_state.hpp>

namespace cuactor::detail::ir {

class QueuedRun : public CancelState {
 public:
  /// For one that has waited: it has a place now. This returns at once.
  virtual void start_in_background() = 0;

 protected:
  using CancelState::CancelState;
};

/// A run is hundreds of requests, which cannot be taken back once they are sent. So only a few runs
/// are under way, and the others wait here, where they cost the device nothing and can still be
/// withdrawn. Thread-safe, and no other lock is taken under its own.
class RunQueue {
 public:
  RunQueue(std::size_t most_running, std::size_t most_waiting)
      : most_running_(most_running), most_waiting_(most_waiting) {}

  /// Whether a run could enter now.
  bool has_room();
  /// A run copies its tensors before it waits, and those requests stay in the stream's queue even
  /// if it is withdrawn. So they take up room until they have ended.
  void count_until(Future<void> copied);
  /// The error for one that cannot enter.
  [[nodiscard]] Error overloaded() const;
  /// Whether the run has a place at once, and so is the caller's to start. Fails with `overloaded`
  /// if it can neither have one nor wait. One that was withdrawn does neither.
  Result<bool> enter(const std::shared_ptr<QueuedRun>& run);
  /// For a run that had a place. It goes to the one that has waited longest.
  void leave();
  /// Forgets those that were withdrawn while they waited.
  void drop_withdrawn();

 private:
  const std::size_t most_running_;
  const std::size_t most_waiting_;
  std::shared_ptr<std::atomic<std::size_t>> copying_ = std::make_shared<std::atomic<std::size_t>>();
  std::mutex mutex_;
  std::size_t running_ = 0;
  std::deque<std::shared_ptr<QueuedRun>> waiting_;
};

}  // namespace cuactor::detail::ir
