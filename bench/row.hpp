#pragma once

#include <functional>
#include <string>
#include <vector>

#include <cuactor/actors/device.hpp>

namespace cuactor::bench {

/// Times in microseconds, one per repetition, of cuactor and of its baseline.
struct Samples {
  std::vector<double> ours;
  std::vector<double> baseline;
};

/// One comparison. `measure` throws if what it timed gave a wrong result.
struct Row {
  std::string name;
  std::function<Samples(const Device&)> measure;
};

/// The cost of one tiny request.
std::vector<Row> request_rows();
/// The cost of a worker process, and the time to replace one.
std::vector<Row> isolation_rows();

}  // namespace cuactor::bench
