#pragma once

#include <algorithm>

#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/common/register_limits.hpp>

namespace cuactor::detail {

/// One thread's share of a run of whole packs that its thread group holds in registers.
template <class T, int turns = most_held_packs>
class RegisterTile {
 public:
  using Real = Accumulator<T>;
  using Packs = std::array<Pack<T>, turns>;

  __device__ RegisterTile(const ThreadGroup& thread_group, int length)
      : RegisterTile(thread_group.first(), static_cast<int>(thread_group.size()), length) {}
  /// For thread number `member` of a group of `size` neighbours.
  __device__ RegisterTile(int member, int size, int length)
      : first_(member * width), step_(size * width), length_(length) {}

  /// This thread's packs of any run of that length. No branch parts the loads, so that all are in
  /// flight at once: a turn past the end reads the first pack.
  [[nodiscard]] __device__ __forceinline__ Packs fetch(const T* run) const {
    Packs packs;
    static_for<turns>(
        [&](int turn) { packs[turn] = Pack<T>::load(run + (at(turn) < length_ ? at(turn) : 0)); });
    return packs;
  }

  /// Asks for a run of that length to be brought to the L2 cache.
  __device__ __forceinline__ void prefetch(const T* run) const {
    // Short runs would take too many requests.
    if (first_ == 0 && step_ >= warp_threads * width) {
      prefetch_packs(run, length_);
    }
  }

  /// As `ThreadGroup::reduce`, in fewer steps since the thread group's threads are neighbours.
  template <class Combine>
  __device__ __forceinline__ Real reduce(Real value, const Combine& combine) const {
    const unsigned size = step_ / width;
    value = reduce_neighbours(value, size, combine);
    if (const unsigned warps = size / warp_threads; warps > 1) {
      __shared__ Real by_warp[most_register_tile_threads / warp_threads];
      const unsigned warp = threadIdx.x / warp_threads;
      if (threadIdx.x % warp_threads == 0) {
        by_warp[warp] = value;
      }
      __syncthreads();
      value = by_warp[(warp & ~(warps - 1)) + (threadIdx.x & (warps - 1))];
      value = reduce_neighbours(value, warps, combine);
      __syncthreads();
    }
    return value;
  }

  /// Makes each value `function(value, the same element of packs)`.
  template <class Function>
  __device__ __forceinline__ void combine(const Packs& packs, const Function& function) {
    static_for<turns>([&](int turn) {
      const auto others = packs[turn].widened();
      static_for<width>([&](int component) {
        values_[turn][component] = function(values_[turn][component], others[component]);
      });
    });
  }

  /// The same with the elements of two runs.
  template <class Function>
  __device__ __forceinline__ void combine(const Packs& first, const Packs& second,
                                          const Function& function) {
    static_for<turns>([&](int turn) {
      const auto firsts = first[turn].widened();
      const auto seconds = second[turn].widened();
      static_for<width>([&](int component) {
        values_[turn][component] =
            function(values_[turn][component], firsts[component], seconds[component]);
      });
    });
  }

  __device__ __forceinline__ void take(const Packs& packs) {
    static_for<turns>([&](int turn) { values_[turn] = packs[turn].widened(); });
  }

  /// Calls `function(a pack's values, the index of the first in the run)`.
  template <class Function>
  __device__ __forceinline__ void for_each_pack(const Function& function) {
    static_for<turns>([&](int turn) {
      if (at(turn) < length_) {
        function(values_[turn], at(turn));
      }
    });
  }

  template <class Function>
  __device__ __forceinline__ void for_each(const Function& function) {
    for_each_pack([&](auto& values, int /*at*/) {
      static_for<width>([&](int component) { function(values[component]); });
    });
  }

  __device__ __forceinline__ void store(T* run, const Packs& packs) const {
    static_for<turns>([&](int turn) {
      if (at(turn) < length_) {
        packs[turn].store(run + at(turn));
      }
    });
  }

  __device__ __forceinline__ void store(T* run) {
    for_each_pack([&](const auto& values, int index) { Pack<T>::store(run + index, values); });
  }

 private:
  static constexpr int width = full_width<T>;

  /// Unsigned, so that one instruction makes it an address.
  [[nodiscard]] __device__ unsigned at(int turn) const { return first_ + (turn * step_); }

  unsigned first_;
  unsigned step_;
  unsigned length_;
  typename Pack<T>::Widened values_[turns];
};

/// A thread group prefetches the run of the thread group that is this many threads after it.
inline constexpr unsigned threads_ahead = 1 << 16;

/// Launches a thread group of `tile_threads` for each run, early. The kernel also gets how many
/// runs to look ahead.
template <class Operands>
void launch_register_tiles(DeviceStream& stream, void (*kernel)(Operands, ThreadGrouping, int),
                           const Operands& operands, std::int64_t runs, unsigned tile_threads) {
  const ThreadGrouping grouping{.jobs = runs,
                                .size = tile_threads,
                                .per_block = std::max(128 / tile_threads, 1U),
                                .interleaved = false};
  launch_kernel(stream, kernel,
                {.blocks = grouping.blocks(), .threads = grouping.threads(), .early = true},
                operands, grouping, static_cast<int>(threads_ahead / tile_threads));
}

}  // namespace cuactor::detail
