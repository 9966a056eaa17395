#pragma once

// A run is a stretch of a stream's backlog that can be launched as one graph.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include <cuactor/actors/state/stream_record.hpp>

namespace cuactor::detail {

/// A shorter one would not repay its graph's launch.
inline constexpr std::size_t shortest_run = 8;
inline constexpr std::size_t longest_run = 64;

struct Run {
  /// Empty if no run starts here.
  std::vector<Box*> boxes{};
  /// Equal for runs of the same operations on the same shapes.
  std::uint64_t form = 0;
  /// Without a run, how many requests to launch before it is worth looking again.
  std::size_t skip = 0;
};

/// Finds the run at the front of the backlog, whose first request has followed its dependencies.
/// Where it ends depends on its requests alone, so that traffic with any period falls into the same
/// few runs again and again.
void find_run(const std::deque<Queued>& backlog, std::size_t limit, std::uint64_t generation,
              Run& run);

}  // namespace cuactor::detail
