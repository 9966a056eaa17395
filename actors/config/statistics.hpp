#pragma once

// What a device tells of its work. docs/metrics-and-traces.md says what each time means.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <cuactor/actors/config/options.hpp>
#include <cuactor/base/error.hpp>

namespace cuactor {

struct TimeHistogram {
  struct Bucket {
    std::chrono::nanoseconds limit{};
    /// The times up to and including `limit`, so also those of the buckets before.
    std::uint64_t count = 0;
  };

  std::vector<Bucket> buckets{};
  /// Also the times past the last limit.
  std::uint64_t count = 0;
  std::chrono::nanoseconds sum{};
};

/// The settled requests of one name that one client has sent.
struct RequestStatistics {
  /// Empty for the streams that are no client's.
  std::string client{};
  /// As in its error messages, such as "ConvForward".
  std::string request{};
  std::uint64_t succeeded = 0;
  /// Also those that were refused, cancelled or expired.
  std::map<ErrorCode, std::uint64_t> failed{};
  /// For those that succeeded: from the send until the device could begin, and from then until the
  /// host saw the end.
  TimeHistogram queue_time{};
  TimeHistogram run_time{};
};

struct CacheStatistics {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
};

/// One client's part in the `DeviceStatistics` fields of the same names, since it was made.
struct ClientStatistics {
  std::string name{};
  QueueLoad queue{};
  std::size_t live_bytes = 0;
  std::size_t pending_bytes = 0;
  CacheStatistics plan_cache{};
  CacheStatistics graph_cache{};
};

/// A device's counters. They are read one after the other, and restarts do not reset them.
struct DeviceStatistics {
  /// Device memory in tensors and workspace, also those that only unfinished requests hold.
  std::size_t live_bytes = 0;
  std::size_t live_pinned_bytes = 0;
  /// Pinned memory in use or cached.
  std::size_t reserved_pinned_bytes = 0;
  std::size_t cached_plans = 0;
  std::uint64_t plans_built = 0;
  /// Requests that passed their checks and were handed to the device.
  std::uint64_t requests_launched = 0;
  /// As `Health::restarts`.
  std::uint64_t restarts = 0;
  /// The calls of `compile` that neither cache could answer.
  std::uint64_t compilations = 0;
  /// Modules that a handle, a request, a graph or the cache still holds.
  std::size_t live_modules = 0;
  /// Those of `requests_launched` that went in an automatic graph.
  std::uint64_t requests_replayed = 0;
  /// The automatic graphs that were made.
  std::uint64_t graphs_captured = 0;
  /// The unfinished requests of all streams.
  QueueLoad queue{};
  /// The requests, outside graphs, that found their plan or had to wait for its build.
  CacheStatistics plan_cache{};
  /// The launches of recorded and automatic graphs that found one ready or needed a capture.
  CacheStatistics graph_cache{};
  /// Those that exist now.
  std::vector<ClientStatistics> clients{};

  // These three stay empty without `ObservingOptions::metrics`.

  /// Device memory that the allocations in the queues are yet to take.
  std::size_t pending_bytes = 0;
  /// Device memory in use or cached.
  std::size_t reserved_bytes = 0;
  /// Sorted by client, and then by request.
  std::vector<RequestStatistics> requests{};
};

}  // namespace cuactor
