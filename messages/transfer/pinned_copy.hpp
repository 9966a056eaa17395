#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <cuactor/base/spin.hpp>
#include <cuactor/messages/transfer/staging.hpp>

namespace cuactor::detail {

/// A long copy between pinned and device memory. The longer the stream's actor has seen no
/// progress, the longer it naps, so it would see the end late. Events shortly before the end
/// shorten its naps.
class PinnedCopy {
 public:
  static constexpr std::size_t fewest_bytes = std::size_t{32} << 20U;

  explicit PinnedCopy(const HostCopy& copy) : copy_(copy) {}

  /// The first call enqueues all of it. It counts as launched at the last event, while later
  /// requests can still follow without a gap, or at once if it has to wait for earlier work.
  Result<Progress> advance(Launcher& launcher);

 private:
  Result<void> enqueue(Launcher& launcher);

  HostCopy copy_;
  /// One before each piece.
  std::vector<std::unique_ptr<DeviceEvent>> events_;
  std::size_t passed_ = 0;
  Clock::time_point enqueued_;
};

}  // namespace cuactor::detail
