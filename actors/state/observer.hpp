#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/actors/config/statistics.hpp>
#include <cuactor/base/spin.hpp>
#include <cuactor/messages/request/box.hpp>

namespace cuactor::detail {

class StreamRecord;
struct Queued;

/// With buckets from 10 µs to 10 s.
TimeHistogram empty_histogram();
void add_time(TimeHistogram& histogram, std::chrono::nanoseconds time);

/// What was seen of one request. Its texts are `printable`.
struct TraceSpan {
  struct Place {
    std::size_t stream = 0;
    /// Zero for a request whose launch was never tried.
    std::uint64_t sequence = 0;

    auto operator<=>(const Place&) const = default;
  };

  std::string client{};
  std::string request{};
  /// These two are only for the trace.
  std::string tensors{};
  Label label{};
  Place place{};
  std::vector<Place> dependencies{};
  std::optional<ErrorCode> error{};
  bool in_automatic_graph = false;
  Clock::time_point sent{};
  Clock::time_point launched{};
  /// When it was launched, and all that it follows was seen finished.
  Clock::time_point started{};
  Clock::time_point ended{};
};

struct BatchCounts {
  /// What was sent to the device.
  std::uint64_t batches = 0;
  std::uint64_t inputs = 0;
  std::uint64_t rows = 0;
  std::uint64_t unused_rows = 0;
  /// Those of the inputs that had been sent before.
  std::uint64_t retries = 0;
  /// The inputs that a full queue refused.
  std::uint64_t overloaded = 0;

  BatchCounts& operator+=(const BatchCounts& more);
};

/// What was seen of the batchers and models of one name.
struct BatchTally {
  BatchCounts counts{};
  /// Of each input, and of each batch.
  TimeHistogram queue_time{};
  TimeHistogram run_time{};
};

/// Counts, times and traces a device's requests. A device has one only if its options ask for that.
/// Thread-safe. No other lock is taken under its own.
class Observer {
 public:
  explicit Observer(ObservingOptions options) : options_(std::move(options)) {}

  /// On the sender's thread.
  std::unique_ptr<CompletionListener> listener(const StreamRecord& stream, const Box& box);

  // For a stream's actor. They pass over a request that has no listener.

  /// After each call of `Box::launch`, which began at `start`.
  static void note_launch(const Queued& request, Clock::time_point start,
                          const Result<Progress>& progress);
  /// The first `count` requests were launched as one graph.
  static void note_segment(const std::deque<Queued>& backlog, std::size_t count,
                           Clock::time_point start);

  /// A client's counts stay after it has gone, so clients that come and go would use up
  /// `most_clients`. Between these two calls a name needs no place, and after them it is forgotten.
  void add_passing_client(const std::string& name);
  void remove_passing_client(const std::string& name);

  // For a batcher or model, whose `name` is `printable`.

  void count_batches(const std::string& name, const BatchCounts& counts,
                     const std::vector<std::chrono::nanoseconds>& queue_times);
  void time_batch(const std::string& name, std::chrono::nanoseconds run_time);

  [[nodiscard]] std::map<std::string, BatchTally> batches() const;
  [[nodiscard]] std::size_t pending_bytes(std::size_t stream) const;
  [[nodiscard]] std::vector<RequestStatistics> requests() const;
  /// In the order in which they ended.
  [[nodiscard]] std::vector<TraceSpan> trace() const;

 private:
  class Watch;

  struct End {
    std::uint64_t sequence = 0;
    Clock::time_point time{};
  };
  struct StreamState {
    std::size_t pending_bytes = 0;
    Clock::time_point last_end{};
    /// The latest, each at its sequence number's remainder.
    std::array<End, 256> ends{};
  };

  // These need the lock.
  StreamState& state_of(std::size_t stream) { return streams_[stream]; }
  RequestStatistics& tally_of(const TraceSpan& request);
  BatchTally& batches_of(const std::string& name);
  void count(const TraceSpan& request);
  void keep(TraceSpan request);

  const ObservingOptions options_;
  mutable std::mutex mutex_;
  std::map<std::size_t, StreamState> streams_;
  /// By client, and then by request.
  std::map<std::string, std::map<std::string, RequestStatistics>> tallies_;
  std::set<std::string> client_names_;
  std::multiset<std::string> passing_clients_;
  std::set<std::string> request_names_;
  std::map<std::string, BatchTally> batches_;
  std::set<std::string> batcher_names_;
  std::deque<TraceSpan> trace_;
  /// How many have left the trace's front.
  std::uint64_t forgotten_ = 0;
};

}  // namespace cuactor::detail
