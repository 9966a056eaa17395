#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/messages/graph/graph.hpp>
#include <cuactor/models/run/run_value.hpp>
#include <cuactor/models/run/send_segment.hpp>

namespace cuactor::detail::ir {

/// A segment as a graph. Rebinding a graph to each run's tensors would capture it anew, so it has
/// tensors of its own for its inputs and outputs, and runs copy to and from those. One thread uses
/// it at a time.
class RecordedSegment {
 public:
  /// Records it here and now. Its plans are built in the background.
  RecordedSegment(const Sender& stream, const Segment& segment, Constants& constants,
                  const GraphPool& pool);

  /// Settles when it is built or has failed, and never fails itself.
  [[nodiscard]] Future<void> settled() const;
  [[nodiscard]] bool is_built() const { return Futures::is_ready(graph_) && graph_.get(); }
  [[nodiscard]] bool has_failed() const { return Futures::is_ready(graph_) && !graph_.get(); }

  /// Only once it is built. The next replay overwrites the tensors that it gives, and those may
  /// still need their `BorderCasts`. `label`, if there is one, goes before its own.
  const SentSegment& replay(const Sender& stream, const std::vector<ValueRef>& inputs,
                            std::string_view label);

 private:
  std::string label_;
  std::vector<AnyTensor> inputs_;
  /// What each of those holds, so that a loop copies what it captures only once.
  std::vector<std::weak_ptr<RunValue>> copied_;
  SentSegment sent_;
  HeldConstants held_;
  Future<cuactor::Graph> graph_;
};

}  // namespace cuactor::detail::ir
