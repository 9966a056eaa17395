#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cuactor/actors/handles/device.hpp>

namespace cuactor::bench {

class PyTorch;

/// Times in microseconds, one per repetition, of cuactor and of its baseline.
struct Samples {
  std::vector<double> ours;
  std::vector<double> baseline;
  /// Further figures for the report, by name.
  std::vector<std::pair<std::string, double>> details{};
  /// Lines that are printed below the row, and are no part of the JSON.
  std::string remarks{};
};

/// One comparison. `measure` throws if what it timed gave a wrong result.
struct Row {
  std::string name;
  std::function<Samples(const Device&)> measure;
  /// The most that our time over the baseline's should be.
  std::optional<double> target{};
  /// Those of the device that `measure` is given.
  DeviceOptions options{};
  /// The workload of pytorch.py that is its baseline, if any.
  std::string workload{};
  /// Work on the host alone that `measure` would do otherwise. It runs while PyTorch compiles.
  std::function<void()> prepare{};
  /// The model that pytorch.py must export for it, if any.
  std::string exported{};
};

/// For rows against PyTorch, which has `cudnn.benchmark` on, and for those against such a row.
inline DeviceOptions timed_engines() {
  return {.plans = {.time_engines = true}};
}

/// The cost of one tiny request.
std::vector<Row> request_rows();
/// The same in a chain that recurs.
std::vector<Row> chain_rows();
/// The processor time that waiting takes.
std::vector<Row> waiting_rows();
/// Large copies between the host and the device.
std::vector<Row> copy_rows();
/// Single large operations.
std::vector<Row> operation_rows(const PyTorch& pytorch);
/// Whole models.
std::vector<Row> network_rows(const PyTorch& pytorch);
/// Exported networks through `Model`. The flag is read when a row runs.
std::vector<Row> imported_rows(const PyTorch& pytorch, const bool& wants_profile);
/// One step of a language model.
std::vector<Row> decoding_rows(const PyTorch& pytorch);
/// The cost of a worker process, and the time to replace one.
std::vector<Row> isolation_rows();
/// Many callers with one image each, through a `Batcher`.
std::vector<Row> batching_rows();
/// Many callers through cuactor-serve. Only a build with serving has it.
std::vector<Row> serving_rows(const PyTorch& pytorch);

}  // namespace cuactor::bench
