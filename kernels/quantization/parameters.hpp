#pragma once

#include <cstdint>

namespace cuactor::detail {

struct QuantizationParameters {
  /// As the request gives it, so it may be negative.
  std::int64_t axis = 1;
  std::int64_t block_size = 0;
  /// The number of the `DType` that the formula is computed in.
  std::int64_t precision = 0;
};

}  // namespace cuactor::detail
