#pragma once

// A bitonic network that sorts a tile of entries in shared memory into runs, and then halves the
// number of runs until each segment of the tile has one: its least entries, in order. Every length
// is a power of two. The whole block takes each step together.

namespace cuactor::detail {

inline constexpr unsigned top_k_tile = 2048;
inline constexpr unsigned top_k_threads = 512;

template <class Entry>
class BitonicTile {
 public:
  __device__ BitonicTile(Entry* entries, unsigned run) : entries_(entries), run_(run) {}

  /// Leaves each segment's run at its start.
  __device__ void select(unsigned segment) const {
    for (unsigned sorted = 1; sorted < run_; sorted *= 2) {
      // Comparing mirror images makes two bitonic halves of two sorted ones.
      order_pairs(1, sorted, (2 * sorted) - 1);
      sort_bitonic(1, sorted);
    }
    for (unsigned spread = 2; spread * run_ <= segment; spread *= 2) {
      keep_better_halves(spread);
      sort_bitonic(spread, run_);
    }
  }

 private:
  /// Where an entry lies, from its number among those that are left. Their runs lie `spread` times
  /// their length apart.
  [[nodiscard]] __device__ unsigned place_of(unsigned number, unsigned spread) const {
    return ((number & ~(run_ - 1)) * spread) + (number & (run_ - 1));
  }

  /// Orders each entry whose place has `bit` clear with the one at `place ^ flipped`.
  __device__ void order_pairs(unsigned spread, unsigned bit, unsigned flipped) const {
    for (unsigned pair = threadIdx.x; pair * spread < top_k_tile / 2; pair += top_k_threads) {
      const unsigned place = place_of(((pair & ~(bit - 1)) * 2) + (pair & (bit - 1)), spread);
      const Entry first = entries_[place];
      const Entry second = entries_[place ^ flipped];
      if (second < first) {
        entries_[place] = second;
        entries_[place ^ flipped] = first;
      }
    }
    __syncthreads();
  }

  __device__ void sort_bitonic(unsigned spread, unsigned length) const {
    for (unsigned bit = length / 2; bit > 0; bit /= 2) {
      order_pairs(spread, bit, bit);
    }
  }

  /// Leaves the better half of two neighbouring runs in the first, as a bitonic sequence.
  __device__ void keep_better_halves(unsigned spread) const {
    for (unsigned number = threadIdx.x; number * spread < top_k_tile; number += top_k_threads) {
      const unsigned place = place_of(number, spread);
      const Entry mirrored = entries_[place ^ ((spread / 2 * run_) | (run_ - 1))];
      if (mirrored < entries_[place]) {
        entries_[place] = mirrored;
      }
    }
    __syncthreads();
  }

  Entry* entries_;
  unsigned run_;
};

}  // namespace cuactor::detail
