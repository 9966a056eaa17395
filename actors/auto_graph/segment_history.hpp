#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include <cuactor/actors/auto_graph/captured_segment.hpp>
#include <cuactor/base/lru_cache.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// What a stream knows of all segments with one `AutoGraphSegment::pattern`.
struct SegmentPattern {
  /// Whether the device needed little time for it, when it was last measured. A segment's futures
  /// all settle at its end, so only such a one is replayed.
  bool is_brief = false;
  std::size_t workspace_bytes = 0;
  /// The addresses that its allocations had, in each of the segments that were in flight together.
  std::vector<std::vector<void*>> block_sets{};
  /// The latest used first.
  std::list<std::shared_ptr<CapturedSegment>> graphs{};
};

/// Decides which segments are worth a graph, and bounds what is kept of them.
class SegmentHistory {
 public:
  /// Null the first time that a pattern is seen.
  SegmentPattern* find(std::uint64_t pattern);
  /// Keeps it as the pattern's latest.
  void add(SegmentPattern& pattern, std::shared_ptr<CapturedSegment> graph);

  /// Requests that pass pay for captures, so that those which are never used again cost little.
  void earn(std::size_t requests);
  bool afford_capture(std::size_t requests);

  /// Measures the requests from `first` to `last`, which are launched next.
  void watch(std::uint64_t pattern, std::uint64_t first, std::uint64_t last);
  /// With the stream's last launched and last finished requests, whenever they have moved on.
  void note_progress(std::uint64_t launched, std::uint64_t finished);

 private:
  static constexpr std::size_t most_patterns = 64;
  static constexpr std::size_t price_per_request = 64;
  static constexpr std::size_t most_credit = 4096 * price_per_request;

  struct Watch {
    std::uint64_t pattern;
    std::uint64_t first;
    std::uint64_t last;
    /// When it was all launched, and all before it had finished.
    std::optional<Clock::time_point> start{};
  };

  /// Patterns that were seen once, by their low bits.
  std::array<std::uint64_t, 256> seen_{};
  LruCache<std::uint64_t, SegmentPattern> patterns_{most_patterns};
  std::size_t credit_ = most_credit;
  std::deque<Watch> watches_;
};

}  // namespace cuactor::detail
