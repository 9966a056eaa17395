#pragma once

// What `Model::explain` and `Model::profile` give.

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include <cuactor/models/run/session.hpp>

namespace cuactor::detail::ir {

/// One for each of the segment's `order`. Nothing reaches the device.
std::vector<ModelStep> describe_steps(const Session& session, const Segment& segment);

/// Times the steps of one run, with an event after each.
class StepTimer {
 public:
  /// For `SegmentJob::watch`. The times arrive when `outstanding` is collected.
  AfterStep watch(const Session& session, const CachedSegment& cached, Outstanding& outstanding);

  [[nodiscard]] const std::vector<ModelStep>& steps() const { return steps_; }

 private:
  std::vector<ModelStep> steps_;
  /// Where each segment's steps start, by its id.
  std::map<std::uint64_t, std::size_t> starts_;
};

}  // namespace cuactor::detail::ir
