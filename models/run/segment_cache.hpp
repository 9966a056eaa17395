#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <cuactor/base/lru_cache.hpp>
#include <cuactor/models/run/run_value.hpp>
#include <cuactor/models/specialize/segment.hpp>

namespace cuactor::detail::ir {

/// A segment, and what a run needs to go on after it. It holds nothing on the device.
struct CachedSegment {
  /// No other segment of the model has it.
  std::uint64_t id = 0;
  Segment segment{};
  /// Outputs that are inputs unchanged, each with that input. They are not among the segment's.
  std::map<ValueId, ValueId> passed_through{};
  /// The `live_values` at its end, and after the node there if that runs subgraphs.
  std::vector<ValueId> live_at_end{};
  std::vector<ValueId> live_after_node{};

  /// These two belong to the `Dispatcher`, under its lock.
  mutable std::uint64_t plain_runs = 0;
  mutable std::uint64_t runs_before_recording = 2;
};

using SegmentRef = std::shared_ptr<const CachedSegment>;

/// All that a segment follows from: where it starts, and the dtypes, shapes and known elements of
/// the values that are live there.
std::string segment_key(const Graph& graph, std::size_t start, const RunValues& live);

/// The segments that were used last. Thread-safe, and no other lock is taken under its own.
class SegmentCache {
 public:
  explicit SegmentCache(std::size_t capacity) : made_(capacity) {}

  /// Null if there is none yet.
  SegmentRef find(const std::string& key);
  /// If there is none it calls `make`, or waits for the thread that is doing so. It throws what
  /// `make` throws, and then keeps nothing.
  SegmentRef find_or_make(const std::string& key, const std::function<CachedSegment()>& make);

 private:
  std::mutex mutex_;
  LruCache<std::string, SegmentRef> made_;
  std::map<std::string, Future<SegmentRef>> being_made_;
  std::uint64_t ids_ = 0;
};

}  // namespace cuactor::detail::ir
