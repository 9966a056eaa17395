#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/base/error.hpp>

namespace cuactor {

enum class DeviceState : std::uint8_t {
  ready,
  stalled,  ///< It takes requests, but a stream has been too long over one. See `Health::stalled`.
  /// It holds new requests until its next generation is ready. After that the state lasts until its
  /// batchers have rebuilt their graphs, but only their inputs still wait.
  restarting,
  lost,  ///< For good. Every request gives `device_lost`.
  shut_down,
  degraded,  ///< It takes requests, but a batcher cannot. See `Health::unready_batchers`.
};

/// The enumerator's own spelling.
std::string_view to_string(DeviceState state);

/// A request that a stream has begun and not finished.
struct RequestInFlight {
  std::size_t stream = 0;
  /// Empty unless the stream is a client's.
  std::string client{};
  /// As in its error messages, such as "ConvForward".
  std::string request{};

  bool operator==(const RequestInFlight&) const = default;
};

/// A batcher that has no graphs, since a restart took them and it has not rebuilt them yet.
struct UnreadyBatcher {
  /// As in `BatcherOptions::name`.
  std::string name{};
  /// Why its latest rebuild failed. Nothing while it is at its first.
  std::optional<Error> error{};
  /// How many have failed in a row.
  std::uint64_t failures = 0;
};

/// How a device is, at one moment.
struct Health {
  DeviceState state = DeviceState::ready;
  /// It starts at 1. Each failure that leads to a restart adds one, and makes tensors stale.
  std::uint64_t generation = 1;
  /// Those, and the restarts of one stream's actor, which nothing else notices.
  std::uint64_t restarts = 0;
  /// The first error of the latest failure. It stays after the restart.
  std::optional<Error> error{};
  /// The requests in flight at that failure, each stream's oldest first. One of them is to blame
  /// for a kernel fault, but CUDA does not say which.
  std::vector<RequestInFlight> in_flight{};
  /// The first error of a hook in the latest restart, or of loading weights again in it.
  std::optional<Error> hook_error{};
  /// The oldest request of each stream that is past `SupervisionOptions::stall_limit`.
  std::vector<RequestInFlight> stalled{};
  /// The process ID of an isolated device's worker, or zero while there is none.
  int worker_process = 0;
  /// Oldest first. Each stays until a rebuild works, or its last handle is dropped.
  std::vector<UnreadyBatcher> unready_batchers{};
};

std::ostream& operator<<(std::ostream& out, DeviceState state);
/// Prints one line for a log.
std::ostream& operator<<(std::ostream& out, const Health& health);

/// A callback that a device holds. Dropping this does not end it, but the runtime's shutdown does.
class Subscription {
 public:
  Subscription() = default;
  explicit Subscription(std::function<void()> cancel) : cancel_(std::move(cancel)) {}

  /// Ends the calls. It waits for one that is running, unless it is made from there.
  void cancel() const {
    if (cancel_) {
      cancel_();
    }
  }

 private:
  std::function<void()> cancel_;
};

}  // namespace cuactor
