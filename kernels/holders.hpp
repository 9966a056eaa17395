#pragma once

// The limits of the kernels that hold a run of elements in a team's registers.

#include <cstdint>

namespace cuactor::detail {

inline constexpr int most_held_packs = 4;
inline constexpr unsigned most_holding_threads = 512;

/// The threads that hold a run of so many packs of 16 bytes, or zero if it is too long.
constexpr unsigned holders_for(std::int64_t packs) {
  if (packs > std::int64_t{most_held_packs} * most_holding_threads) {
    return 0;
  }
  // Four neighbours read whole sectors.
  std::int64_t holders = 1;
  while (holders * most_held_packs < packs || (holders < 4 && holders < packs)) {
    holders *= 2;
  }
  return static_cast<unsigned>(holders);
}

}  // namespace cuactor::detail
