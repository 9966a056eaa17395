#pragma once

#include <cstdint>

namespace cuactor::detail {

struct ScanParameters {
  /// As the caller gave it.
  std::int64_t axis = -1;
  /// These are zero or one.
  std::int64_t exclusive = 0;
  std::int64_t reverse = 0;
};

}  // namespace cuactor::detail
