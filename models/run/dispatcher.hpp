#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include <cuactor/base/lru_cache.hpp>
#include <cuactor/models/model.hpp>
#include <cuactor/models/run/recorded_segment.hpp>
#include <cuactor/models/run/segment_cache.hpp>

namespace cuactor::detail::ir {

using AfterStep = std::function<void(const Step&)>;

/// One segment of one run.
struct SegmentJob {
  SegmentRef cached{};
  /// One for each of the segment's inputs.
  std::vector<ValueRef> inputs{};
  /// The values of the file that are needed only on the host. They get no tensor.
  std::vector<ValueId> for_host{};
  Outstanding* outstanding = nullptr;
  bool checks_indices = true;
  bool may_replay = true;
  bool may_record = true;
  /// Whether the outputs for the host are a batch's, which may be in pinned memory.
  bool is_batch = false;
  /// What a replay's label starts with.
  std::string_view label{};
  /// If set, it is called before the first step. What it gives is called after each.
  std::function<AfterStep()> watch{};
};

/// The device's side of a model. It sends segments to the model's stream, each as a whole, and
/// keeps the constants and graphs that they share. Thread-safe. Its lock comes before the runtime's
/// own, and is never held while the device is waited for.
class Dispatcher {
 public:
  /// The stream must outlive it.
  Dispatcher(const Stream& stream, const ModelOptions& options,
             std::map<ValueId, AnyTensor> weights);

  /// Sends the segment's graph if it has one, or else its requests. Gives the outputs that are not
  /// known, and throws `Exception` if an operator does.
  RunValues send(const SegmentJob& job);
  /// The same if that is quick, because there is a graph and no other thread is sending.
  std::optional<RunValues> try_to_replay(const SegmentJob& job);
  /// Records the segment now, unless that was done. The future never fails.
  Future<void> record(const CachedSegment& cached);
  /// Drops all graphs and computed constants. The future settles when their memory is free.
  Future<void> drop_caches();

 private:
  // These need the lock.
  /// Whether a restart or a failed constant has made the caches useless.
  [[nodiscard]] bool is_spoilt() const;
  void clear();
  void drop_failures();
  RecordedSegment* built_graph(const SegmentJob& job);
  Future<void> start_recording(const CachedSegment& cached);
  SentSegment send_plainly(const SegmentJob& job);
  /// With `is_reused`, the next replay overwrites those tensors.
  [[nodiscard]] RunValues take_outputs(const SegmentJob& job, const SentSegment& sent,
                                       bool is_reused);
  /// Says whether it has downloaded the value. It does so only if that is large.
  bool download_aside(const ValueRef& value, Outstanding& outstanding);
  void download_statuses(const SegmentJob& job, const Tensor<std::int64_t>& statuses,
                         bool is_reused);
  SubmitQueue& second_stream();

  const Stream* stream_;
  const bool has_graphs_;

  std::mutex mutex_;
  std::uint64_t generation_;
  Constants constants_;
  GraphPool pool_;
  /// The second stream, from its first use on.
  std::shared_ptr<SubmitQueue> downloads_;
  /// Settles when the latest download of index statuses has.
  Future<void> last_statuses_ = Futures::settled<void>({});
  /// Both by the segment's id.
  LruCache<std::uint64_t, HeldConstants> held_;
  LruCache<std::uint64_t, std::unique_ptr<RecordedSegment>> graphs_;
  /// Settles when all recordings so far have.
  Future<void> recordings_ = Futures::settled<void>({});
};

}  // namespace cuactor::detail::ir
