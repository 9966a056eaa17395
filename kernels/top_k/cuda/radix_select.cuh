#pragma once

// Finds the least entries of a segment without sorting it. The block holds the segment in its
// registers, and reads each entry as one number: its key, and then its index. A histogram of the
// highest byte shows in which bin the last entry to keep lies. Those in lower bins are kept, those
// in higher ones are dropped, and the next byte decides among the rest.

#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/top_k/top_k.hpp>

namespace cuactor::detail {

inline constexpr unsigned radix_select_threads = 512;
inline constexpr int radix_select_held = 12;
inline constexpr unsigned radix_select_segment = radix_select_threads * radix_select_held;

/// It lies in shared memory.
template <class Word>
class RadixSelect {
 public:
  using Entry = TopKEntry<Word>;

  /// Calls `keep(place, entry)` for the `wanted` least entries of the block, in any order. `held`
  /// has a bit for each of the thread's entries that exists. No two may be equal.
  template <class Keep>
  __device__ void select(const Entry (&entries)[radix_select_held], unsigned held, unsigned wanted,
                         const Keep& keep) {
    for (unsigned bin = threadIdx.x; bin < rounds * bins; bin += radix_select_threads) {
      histograms_[bin / bins][bin % bins] = 0;
    }
    if (threadIdx.x == 0) {
      places_ = 0;
    }
    __syncthreads();
    unsigned undecided = held;
#pragma unroll 1
    for (unsigned round = 0; round < rounds; ++round) {
      for_each_in(undecided, [&](int which) {
        atomicAdd(&histograms_[round][byte_of(entries[which], round)], 1);
      });
      __syncthreads();
      const Bin last = bin_of(histograms_[round], wanted);
      for_each_in(undecided, [&](int which) {
        const unsigned byte = byte_of(entries[which], round);
        undecided &= byte == last.byte ? ~0U : ~(1U << which);
        held &= byte <= last.byte ? ~0U : ~(1U << which);
      });
      wanted -= last.before;
      if (wanted == last.count) {
        break;
      }
    }
    unsigned place = held == 0 ? 0 : atomicAdd(&places_, __popc(held));
    for_each_in(held, [&](int which) { keep(place++, entries[which]); });
    __syncthreads();
  }

 private:
  static constexpr unsigned bins = 256;
  static constexpr unsigned rounds = sizeof(Entry);

  struct Bin {
    unsigned byte;
    /// The entries in lower bins, and in this one.
    unsigned before;
    unsigned count;
  };

  template <class Function>
  __device__ static void for_each_in(unsigned bits, const Function& function) {
    if (bits != 0) {
      static_for<radix_select_held>([&](int which) {
        if ((bits >> which & 1U) != 0) {
          function(which);
        }
      });
    }
  }

  __device__ static unsigned byte_of(const Entry& entry, unsigned round) {
    const Word word = round < sizeof(Word) ? entry.key : entry.index;
    return static_cast<unsigned>(word >> (8 * (sizeof(Word) - 1 - (round % sizeof(Word))))) % bins;
  }

  /// The bin of the entry with this rank, counted from 1. Each warp finds it for itself.
  __device__ static Bin bin_of(const unsigned* histogram, unsigned rank) {
    constexpr int each = bins / warp_threads;
    using Counts = AlignedVector<unsigned, each>;
    const unsigned lane = threadIdx.x % warp_threads;
    const Counts counts = Counts::load(histogram + (lane * each));
    unsigned own = 0;
    static_for<each>([&](int bin) { own += counts.values[bin]; });
    unsigned through = own;
    for (unsigned distance = 1; distance < warp_threads; distance *= 2) {
      const unsigned lower = __shfl_up_sync(~0U, through, distance);
      through += lane >= distance ? lower : 0;
    }
    Bin found{};
    unsigned before = through - own;
    static_for<each>([&](int bin) {
      if (before < rank) {
        found = {(lane * each) + bin, before, counts.values[bin]};
      }
      before += counts.values[bin];
    });
    const int finder = __ffs(static_cast<int>(__ballot_sync(~0U, through >= rank))) - 1;
    return {__shfl_sync(~0U, found.byte, finder), __shfl_sync(~0U, found.before, finder),
            __shfl_sync(~0U, found.count, finder)};
  }

  /// One for each round, so that a round needs only one barrier.
  alignas(32) unsigned histograms_[rounds][bins];
  unsigned places_;
};

}  // namespace cuactor::detail
