#include <algorithm>
#include <chrono>
#include <utility>

#include <cuactor/actors/auto_graph/segment_history.hpp>

namespace cuactor::detail {
namespace {

constexpr std::size_t most_graphs = 64;
constexpr std::size_t most_graphs_per_pattern = 16;
constexpr std::chrono::milliseconds longest_brief_segment{2};

}  // namespace

SegmentPattern* SegmentHistory::find(std::uint64_t pattern) {
  if (SegmentPattern* known = patterns_.find(pattern)) {
    return known;
  }
  if (std::exchange(seen_[pattern % seen_.size()], pattern) != pattern) {
    return nullptr;
  }
  patterns_.insert(pattern, {});
  return patterns_.peek(pattern);
}

void SegmentHistory::add(SegmentPattern& pattern, std::shared_ptr<CapturedSegment> graph) {
  pattern.graphs.push_front(std::move(graph));
  std::size_t room = most_graphs;
  for (auto& [key, each] : patterns_) {
    each.graphs.resize(std::min({each.graphs.size(), most_graphs_per_pattern, room}));
    room -= each.graphs.size();
  }
}

void SegmentHistory::earn(std::size_t requests) {
  credit_ = std::min(credit_ + requests, most_credit);
}

bool SegmentHistory::afford_capture(std::size_t requests) {
  const bool can = credit_ >= requests * price_per_request;
  credit_ -= can ? requests * price_per_request : 0;
  return can;
}

void SegmentHistory::watch(std::uint64_t pattern, std::uint64_t first, std::uint64_t last) {
  watches_.push_back({pattern, first, last});
}

void SegmentHistory::note_progress(std::uint64_t launched, std::uint64_t finished) {
  while (!watches_.empty()) {
    Watch& watch = watches_.front();
    if (!watch.start && launched >= watch.last && finished + 1 >= watch.first) {
      watch.start = Clock::now();
    }
    if (!watch.start || finished < watch.last) {
      return;
    }
    if (SegmentPattern* known = patterns_.peek(watch.pattern)) {
      known->is_brief = Clock::now() - *watch.start < longest_brief_segment;
    }
    watches_.pop_front();
  }
}

}  // namespace cuactor::detail
