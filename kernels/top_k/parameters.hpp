#pragma once

#include <cstdint>

namespace cuactor::detail {

struct TopKParameters {
  std::int64_t k = 1;
  /// As the caller gave it.
  std::int64_t axis = -1;
  /// Zero or one.
  std::int64_t largest = 1;
};

}  // namespace cuactor::detail
