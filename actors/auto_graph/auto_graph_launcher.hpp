#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include <cuactor/actors/auto_graph/segment.hpp>
#include <cuactor/actors/auto_graph/segment_history.hpp>

namespace cuactor::detail {

class StreamResources;

/// Automatic graphs: launches a segment that the stream has seen before as one graph. Whatever goes
/// wrong before that launch, the requests are simply launched one by one.
class AutoGraphLauncher {
 public:
  /// What to do with the front of the backlog.
  struct Verdict {
    /// How many of its requests were launched.
    std::size_t launched = 0;
    /// What those need until they have finished.
    std::shared_ptr<void> held{};
    /// Whether it is a segment that needs more room in the window.
    bool waits = false;
  };

  AutoGraphLauncher(StreamRecord& record, StreamResources& resources);

  /// Whether a segment may start at this request.
  [[nodiscard]] bool is_due(std::uint64_t sequence) const { return sequence >= next_look_; }
  /// The first request has followed its dependencies.
  Verdict launch(const std::deque<Queued>& backlog, std::size_t room);
  void note_progress(std::uint64_t launched, std::uint64_t finished) {
    history_.note_progress(launched, finished);
  }

 private:
  struct Held {
    CapturedSegment::Plans plans{};
    std::shared_ptr<CapturedSegment> graph{};
  };

  /// These give null or false if the segment is to be launched one by one.
  std::shared_ptr<Held> replay(SegmentPattern& pattern);
  bool allocate(SegmentPattern& pattern);
  bool find_graph(SegmentPattern& pattern, Held& held);
  bool capture(SegmentPattern& pattern, Held& held);

  StreamRecord* record_;
  StreamResources* resources_;
  SegmentHistory history_;
  AutoGraphSegment segment_;
  /// What its allocations get if its graph is launched.
  std::vector<std::pair<Storage*, Memory>> allocated_;
  /// The first request of `segment_`, while that waits for room.
  std::uint64_t waiting_ = 0;
  std::uint64_t next_look_ = 0;
  bool is_profiled_;
};

}  // namespace cuactor::detail
