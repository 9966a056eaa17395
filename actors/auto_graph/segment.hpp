#pragma once

// A segment is a series of neighbouring requests in a stream's backlog that can be launched as one
// graph.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include <cuactor/actors/state/stream_record.hpp>

namespace cuactor::detail {

/// A shorter one would not repay its graph's launch.
inline constexpr std::size_t shortest_segment = 8;
inline constexpr std::size_t longest_segment = 64;

struct AutoGraphSegment {
  /// Empty if no segment starts here.
  std::vector<Box*> boxes{};
  /// Equal for segments of the same operations on the same shapes.
  std::uint64_t pattern = 0;
  /// Without a segment, how many requests to launch before it is worth looking again.
  std::size_t skip = 0;
};

/// Finds the segment at the front of the backlog, whose first request has followed its
/// dependencies. Where it ends depends on its requests alone, so that traffic with any period falls
/// into the same few segments again and again.
void find_segment(const std::deque<Queued>& backlog, std::size_t limit, std::uint64_t generation,
                  AutoGraphSegment& segment);

}  // namespace cuactor::detail
