#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>

#include <cuactor/serving/repository/repository.hpp>

namespace cuactor::detail::serving {

/// What a version counts of its runs. Unlike a `Model`'s counters, these outlast a lost device.
struct RunCounters {
  RunCounters();

  /// Without an error, a success.
  void count(std::optional<ErrorCode> error, std::chrono::nanoseconds time);

  /// Of the runs that succeeded.
  TimeHistogram latency;
  RunCount failed;
  std::map<ErrorCode, std::uint64_t> errors;
  std::optional<std::chrono::system_clock::time_point> last_run;
  /// What the version's earlier `Model`s counted, and the retries that no `Model` saw.
  ModelStatistics earlier;
};

/// Adds all but `load`.
void add_statistics(ModelStatistics& sum, const ModelStatistics& more);

/// A version's status, and what only its metrics show.
struct VersionReport {
  ModelStatus status;
  RunCounters counters;
};

}  // namespace cuactor::detail::serving
