#pragma once

// How a model batches its callers, and what it counts of that.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <cuactor/actors/config/options.hpp>

namespace cuactor {

/// Lets runs that differ along one axis share a batch. Their inputs are padded at the end of that
/// axis, and their outputs are cut back. The model must ignore the padding, as through a mask.
struct AxisPadding {
  /// The name that the model gives the axis, such as "sequence_length".
  std::string axis{};
  /// A run is padded to the least of these that holds it, and a longer one is not padded. By
  /// default, the powers of two from 16 on.
  std::vector<std::int64_t> lengths{};
  /// What each input is padded with, by its name. By default zero.
  std::map<std::string, double> values{};
};

/// The first axis of every input and output counts a run's *rows*. A run can have several.
struct BatchingOptions {
  /// The most rows in a batch. A run that has more goes alone. With 1, no runs share a batch.
  std::size_t max_batch = 32;
  /// How long a run waits for others while the model is idle. While it is busy, batches grow
  /// anyway.
  std::chrono::microseconds max_delay{0};
  /// The numbers of rows that a batch is filled up to, besides `max_batch`, so that few shapes need
  /// a graph. By default, the powers of two.
  std::vector<std::size_t> buckets{};
  std::vector<AxisPadding> padding{};
  /// The most tokens in a batch: its rows, times the length of each padded axis. Zero for no limit.
  std::size_t max_tokens = 0;
  /// How often a run is tried again after the device failed under it.
  std::size_t most_retries = 0;
  /// Batches even if cuactor cannot prove that no row depends on another.
  bool assume_independent_rows = false;
};

/// The batches of one size.
struct BatchCount {
  /// Without the rows that filled them up.
  std::size_t rows = 0;
  std::uint64_t batches = 0;
  /// From their start until their outputs were on the host, summed.
  std::chrono::nanoseconds time{};
};

/// A model's counters at one moment. A run that goes alone counts as a batch.
struct ModelStatistics {
  /// The batches that were sent to the device, and the runs and rows in them.
  std::uint64_t batches = 0;
  std::uint64_t runs = 0;
  std::uint64_t rows = 0;
  /// The rows that filled those batches up to their buckets.
  std::uint64_t unused_rows = 0;
  /// The runs that were sent again, because their batch had failed.
  std::uint64_t retries = 0;
  /// The runs that failed with `overloaded`.
  std::uint64_t overloaded = 0;
  /// Summed over `runs`: from the call until the batch started, and from then until it ended.
  std::chrono::nanoseconds queue_time{};
  std::chrono::nanoseconds run_time{};
  /// Ascending.
  std::vector<BatchCount> by_size{};
  /// The runs that have no answer yet, and the bytes of their inputs.
  QueueLoad load{};
};

}  // namespace cuactor
