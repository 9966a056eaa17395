#pragma once

#include <cstdint>

namespace cuactor::detail {

struct RotaryParameters {
  std::int64_t interleaved = 0;
  /// Zero stands for the head size.
  std::int64_t rotated_size = 0;
};

struct AppendToCacheParameters {
  std::int64_t axis = 0;
  std::int64_t circular = 0;
};

}  // namespace cuactor::detail
