#include <algorithm>
#include <vector>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/service/batching/counters.hpp>

namespace cuactor::detail {

BatchCounters::BatchCounters(DeviceRecord& device, std::string_view name, std::size_t max_batch)
    : device_(device.shared_from_this()),
      observer_(device.options().observing.metrics ? device.observer() : nullptr),
      name_(printable(name)),
      max_batch_(max_batch) {}

std::string BatchCounters::count_start(Batch& batch, std::size_t size) {
  const Clock::time_point now = Clock::now();
  batch.started = now;
  BatchCounts counts{.batches = 1,
                     .inputs = batch.inputs.size(),
                     .rows = batch.rows,
                     .unused_rows = size - batch.rows};
  std::chrono::nanoseconds queue_time{};
  std::vector<std::chrono::nanoseconds> queue_times;
  for (const auto& input : batch.inputs) {
    const BatchInput::History& history = input->history();
    counts.retries += history.was_sent ? 1 : 0;
    queue_time += now - history.waiting_since;
    if (observer_ != nullptr) {
      queue_times.emplace_back(now - history.waiting_since);
    }
  }
  if (observer_ != nullptr) {
    observer_->count_batches(name_, counts, queue_times);
  }

  std::unique_lock lock(mutex_);
  totals_.counts += counts;
  totals_.overlapped_batches += batch.overlaps ? 1 : 0;
  totals_.queue_time += queue_time;
  const std::uint64_t number = totals_.counts.batches;
  lock.unlock();
  if (device_->options().observing.trace_length == 0) {
    return {};
  }
  return fmt::format("batch {} ({} of {} rows)", number, batch.rows, size);
}

void BatchCounters::count_end(const Batch& batch) {
  // An input that goes alone can have any number of rows, so not each of those gets an entry.
  constexpr std::size_t most_larger_sizes = 64;
  if (!batch.started) {
    return;
  }
  const std::chrono::nanoseconds time = Clock::now() - *batch.started;
  if (observer_ != nullptr) {
    observer_->time_batch(name_, time);
  }
  const std::scoped_lock lock(mutex_);
  totals_.run_time += time * std::ssize(batch.inputs);
  auto& sizes = totals_.by_size;
  auto entry = std::ranges::lower_bound(sizes, batch.rows, {}, &BatchTotals::OfSize::rows);
  if (entry == sizes.end() || entry->rows != batch.rows) {
    if (batch.rows > max_batch_ && sizes.size() >= max_batch_ + most_larger_sizes) {
      return;
    }
    entry = sizes.insert(entry, {.rows = batch.rows});
  }
  ++entry->batches;
  entry->time += time;
}

void BatchCounters::count_refusal() {
  if (observer_ != nullptr) {
    observer_->count_batches(name_, {.overloaded = 1}, {});
  }
  const std::scoped_lock lock(mutex_);
  ++totals_.counts.overloaded;
}

BatchTotals BatchCounters::totals() const {
  const std::scoped_lock lock(mutex_);
  return totals_;
}

}  // namespace cuactor::detail
