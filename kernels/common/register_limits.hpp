#pragma once

// The limits of the kernels that hold a run of elements in a thread group's registers.

#include <cstdint>

namespace cuactor::detail {

inline constexpr int most_held_packs = 4;
inline constexpr unsigned most_register_tile_threads = 512;
/// A launch of up to this many threads leaves a GPU partly idle, so latency sets its time.
inline constexpr std::int64_t threads_to_spare = 1 << 16;

/// The threads that hold a run of so many packs of 16 bytes, at up to `turns` each. Zero if it is
/// too long.
constexpr unsigned threads_for_tile(std::int64_t packs, std::int64_t turns = most_held_packs) {
  if (packs > turns * most_register_tile_threads) {
    return 0;
  }
  // Four neighbours read whole sectors.
  std::int64_t tile_threads = 1;
  while (tile_threads * turns < packs || (tile_threads < 4 && tile_threads < packs)) {
    tile_threads *= 2;
  }
  return static_cast<unsigned>(tile_threads);
}

}  // namespace cuactor::detail
