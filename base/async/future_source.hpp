#pragma once

namespace cuactor::detail {

/// A stream, as its futures see it. While its actor sleeps, the stream may have requests on the
/// device that nobody watches. A thread that waits for one of its futures then polls the device
/// itself, and any other interest in such a future wakes the actor. Thread-safe.
class FutureSource {
 public:
  virtual ~FutureSource() = default;

  /// Settles the unwatched requests that have finished, and says whether any are left.
  virtual bool poll() = 0;
  /// Wakes the actor if there are unwatched requests.
  virtual void hand_back() = 0;
};

}  // namespace cuactor::detail
