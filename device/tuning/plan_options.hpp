#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace cuactor {

/// How a device chooses what runs a request.
struct PlanOptions {
  /// Lets cuDNN and cuBLASLt round `float` inputs to TF32, for speed.
  bool allow_tf32 = false;
  /// Passes over engines whose results vary from run to run, and turns `time_engines` off.
  bool deterministic = false;
  /// Times the engines and routes that can run a request, and takes the fastest.
  bool time_engines = false;
  /// The most scratch memory, in bytes, that an engine of cuDNN or cuBLASLt may ask for.
  std::size_t workspace_limit = std::size_t{1} << 30U;
  /// Routes and cuDNN engines to pass over, each by a part of its name in `PlanInfo::route`.
  std::vector<std::string> barred{};
  /// With `time_engines`, a file that keeps the results for later runs and other processes.
  std::string timings_file{};
};

}  // namespace cuactor
