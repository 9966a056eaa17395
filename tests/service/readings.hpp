#pragma once

// Reads an observed device's statistics, metrics and traces as their consumers do.

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "support/fixture.hpp"

namespace cuactor::test {

using Failures = std::map<ErrorCode, std::uint64_t>;

inline DeviceOptions observed(std::size_t trace_length = 10000) {
  return {.backend = backend(), .observing = {.metrics = true, .trace_length = trace_length}};
}

RequestStatistics tally(const Device& gpu, const std::string& request,
                        const std::string& client = "");

/// A scrape's values by their series. It checks that no series or family comes twice.
std::map<std::string, double> samples_of(const std::string& text);

/// A trace as a viewer reads it. It checks that slices do not overlap, and arrows point forward.
struct Trace {
  struct Slice {
    std::string track;
    std::string name;
    double start;
    double end;
    std::string outcome;
    std::string tensors;
    bool in_graph;
  };

  explicit Trace(const Result<std::string>& text);

  [[nodiscard]] std::vector<Slice> named(const std::string& name) const;

  std::vector<std::string> devices;
  std::vector<Slice> slices;
  std::vector<Slice> instants;
  std::set<std::string> arrows;
};

}  // namespace cuactor::test
