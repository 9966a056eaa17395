#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/watchdog.hpp>
#include <cuactor/base/async/timers.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

milliseconds since(Clock::time_point then) {
  return std::chrono::floor<milliseconds>(Clock::now() - then);
}

class Watchdog {
 public:
  explicit Watchdog(const std::shared_ptr<DeviceRecord>& device) : device_(device) {}

  void operator()() {
    const std::shared_ptr<DeviceRecord> device = device_.lock();
    if (!device || device->supervision().phase() >= Phase::cancelling) {
      return;
    }
    device->supervision().check_restart_limit();
    look_at_streams(*device);
    device->stream_table().retire_spares();
    const DeviceOptions& options = device->options();
    const milliseconds shortest =
        std::min({options.supervision.stall_limit, options.supervision.restart_limit,
                  options.isolated ? options.isolation.hang_limit : milliseconds::max()});
    Timers::of_process().add(Clock::now() + std::clamp(shortest / 8, 1ms, 1000ms),
                             std::move(*this));
  }

 private:
  /// A stream's last finished request, and since when it has been busy with the next.
  struct Seen {
    std::uint64_t settled = 0;
    std::optional<Clock::time_point> since{};
  };

  void look_at_streams(DeviceRecord& device) {
    const std::shared_ptr<Generation> generation = device.supervision().current();
    const DeviceOptions& options = device.options();
    const std::vector<StreamRecord*> streams = device.streams();
    seen_.resize(streams.size());
    std::vector<RequestInFlight> stalled;
    for (const StreamRecord* stream : streams) {
      const milliseconds waited = time_over_request(*stream);
      if (options.isolated && waited > options.isolation.hang_limit) {
        device.supervision().fail(
            *generation,
            failure(ErrorCode::device_lost, "its worker hung over {} for {} ms (hang_limit)",
                    stream->oldest_in_flight().request, options.isolation.hang_limit.count()),
            Failure::device);
      } else if (waited > options.supervision.stall_limit) {
        stalled.push_back(stream->oldest_in_flight());
      }
    }
    device.health().set_stalled(std::move(stalled));
  }

  // A stream that waits for another is not to blame, however long that one's backlog is.
  // Nor is one that waits out a shortage, which has a time limit of its own.
  milliseconds time_over_request(const StreamRecord& stream) {
    Seen& seen = seen_[stream.id()];
    const std::uint64_t settled = stream.settled();
    if (settled >= stream.sent() || stream.is_following() || stream.is_starved()) {
      seen = {};
    } else if (!seen.since || settled != seen.settled) {
      seen = {settled, Clock::now()};
    }
    return seen.since ? since(*seen.since) : 0ms;
  }

  std::weak_ptr<DeviceRecord> device_;
  std::vector<Seen> seen_;
};

}  // namespace

void start_watchdog(const std::shared_ptr<DeviceRecord>& device) {
  Watchdog{device}();
}

}  // namespace cuactor::detail
