#pragma once

// The file of `PlanOptions::timings_file`.

#include <string>
#include <vector>

#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// Which engine or route was fastest. No member holds a tab or a line break.
struct SavedTiming {
  /// The GPU, and the versions of the libraries.
  std::string card;
  std::string problem;
  std::string fastest;
};

/// Oldest first. A file that is missing or empty holds none.
Result<std::vector<SavedTiming>> read_timings(const std::string& path);

/// Replaces the file in one step, and keeps what other processes have saved. It starts a damaged
/// file afresh, but leaves alone one that is of another kind or a later format.
Result<void> save_timing(const std::string& path, const SavedTiming& timing);

}  // namespace cuactor::detail
