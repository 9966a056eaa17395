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
      : first_(thread_group.first() * width),
        step_(static_cast<int>(thread_group.size()) * width),
        length_(length) {}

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
    if (first_ == 0 && step_ >= static_cast<int>(warp_threads) * width) {
      prefetch_packs(run, static_cast<unsigned>(length_));
    }
  }

  /// As `ThreadGroup::reduce`, in fewer steps since the thread group's threads are neighbours.
  template <class Combine>
  __device__ __forceinline__ Real reduce(Real value, const Combine& combine) const {
    const auto within = [&](unsigned lanes) {
      static_for<5>([&](int bit) {
        if ((1U << bit) < lanes) {
          value = combine(value, __shfl_xor_sync(~0U, value, 1 << bit));
        }
      });
    };
    const auto size = static_cast<unsigned>(step_) / width;
    within(size);
    if (const unsigned warps = size / warp_threads; warps > 1) {
      __shared__ Real by_warp[most_register_tile_threads / warp_threads];
      const unsigned warp = threadIdx.x / warp_threads;
      if (threadIdx.x % warp_threads == 0) {
        by_warp[warp] = value;
      }
      __syncthreads();
      value = by_warp[(warp & ~(warps - 1)) + (threadIdx.x & (warps - 1))];
      within(warps);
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

  __device__ __forceinline__ void store(T* run) {
    for_each_pack([&](const auto& values, int index) { Pack<T>::store(run + index, values); });
  }

 private:
  static constexpr int width = full_width<T>;

  [[nodiscard]] __device__ int at(int turn) const { return first_ + (turn * step_); }

  int first_;
  int step_;
  int length_;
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
