#pragma once

#include <cstdint>

namespace cuactor::detail {

/// The settings of the rows for which no tensor gives them.
struct SampleParameters {
  double temperature = 1;
  std::int64_t top_k = 0;
  double top_p = 1;
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
};

}  // namespace cuactor::detail
