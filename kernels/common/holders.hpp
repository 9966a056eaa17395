#pragma once

// The limits of the kernels that hold a run of elements in a team's registers.

#include <cstdint>

namespace cuactor::detail {

inline constexpr int most_held_packs = 4;
inline constexpr unsigned most_holding_threads = 512;

/// The threads that hold a run of so many packs of 16 bytes, at up to `turns` each. Zero if it is
/// too long.
constexpr unsigned holders_for(std::int64_t packs, std::int64_t turns = most_held_packs) {
  if (packs > turns * most_holding_threads) {
    return 0;
  }
  // Four neighbours read whole sectors.
  std::int64_t holders = 1;
  while (holders * turns < packs || (holders < 4 && holders < packs)) {
    holders *= 2;
  }
  return static_cast<unsigned>(holders);
}

}  // namespace cuactor::detail
