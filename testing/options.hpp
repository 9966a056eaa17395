#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace cuactor::testing {

struct ControllerOptions {
  /// `DeviceOptions::ordinal` may be anything below this.
  int devices = 1;
  /// The memory of each device that is opened. `DeviceOptions::memory_limit` can only lower it.
  std::size_t memory_bytes = std::size_t{8} << 30U;
  /// Counts device memory without having it, and runs no kernel. Downloads give zeros.
  bool shapes_only = false;
  /// With a seed, work advances only while somebody waits for it: one request or continuation at a
  /// time, in a legal order that the seed chooses. One controller in a process can do so at a time.
  std::optional<std::uint64_t> seed{};
  /// How long to allow for code that is blocked where the library cannot see it, as on a condition
  /// variable. Then shuffled work goes on without it, and so do `step` and `settle`.
  std::chrono::milliseconds patience = std::chrono::seconds(2);
  /// Holds and slow plans end this long after the last `hold`, `step` or start of a slow plan, so
  /// that a test that waits for its own hold does not hang.
  std::chrono::milliseconds hold_limit = std::chrono::seconds(30);
};

/// What can happen to a request in place of its launch.
enum class Fault : std::uint8_t {
  out_of_memory,       ///< It alone fails.
  kernel_fault,        ///< The device is lost, or restarts if it is isolated.
  stream_actor_dies,   ///< A new actor takes the stream over, and runs the request.
  context_actor_dies,  ///< The device restarts as its next generation.
  slow_plan,           ///< It does not start until `Controller::finish_plans`.
};

}  // namespace cuactor::testing
