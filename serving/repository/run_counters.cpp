#include <algorithm>

#include <cuactor/actors/state/observer.hpp>
#include <cuactor/serving/repository/run_counters.hpp>

namespace cuactor::detail::serving {

RunCounters::RunCounters() : latency(empty_histogram()) {}

void RunCounters::count(std::optional<ErrorCode> error, std::chrono::nanoseconds time) {
  last_run = std::chrono::system_clock::now();
  if (error) {
    ++errors[*error];
    ++failed.count;
    failed.time += time;
  } else {
    add_time(latency, time);
  }
}

void add_statistics(ModelStatistics& sum, const ModelStatistics& more) {
  sum.batches += more.batches;
  sum.runs += more.runs;
  sum.rows += more.rows;
  sum.unused_rows += more.unused_rows;
  sum.retries += more.retries;
  sum.overloaded += more.overloaded;
  sum.queue_time += more.queue_time;
  sum.run_time += more.run_time;
  for (const BatchCount& size : more.by_size) {
    auto place = std::ranges::lower_bound(sum.by_size, size.rows, {}, &BatchCount::rows);
    if (place == sum.by_size.end() || place->rows != size.rows) {
      place = sum.by_size.insert(place, {.rows = size.rows});
    }
    place->batches += size.batches;
    place->time += size.time;
  }
}

}  // namespace cuactor::detail::serving
