#pragma once

#include <algorithm>

#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/common/cuda/team.cuh>
#include <cuactor/kernels/common/holders.hpp>

namespace cuactor::detail {

/// One thread's share of a run of whole packs that its team holds in registers.
template <class T, int turns = most_held_packs>
class HeldRun {
 public:
  using Real = Accumulator<T>;
  using Packs = std::array<Pack<T>, turns>;

  __device__ HeldRun(const Team& team, int length)
      : first_(team.first() * width),
        step_(static_cast<int>(team.size()) * width),
        length_(length) {}

  /// This thread's packs of any run of that length. No branch parts the loads, so that all are in
  /// flight at once: a turn past the end reads the first pack.
  [[nodiscard]] __device__ __forceinline__ Packs fetch(const T* run) const {
    Packs packs;
    for_each_lane<turns>(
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

  /// As `Team::reduce`, in fewer steps since the team's threads are neighbours.
  template <class Combine>
  __device__ __forceinline__ Real reduce(Real value, const Combine& combine) const {
    const auto within = [&](unsigned lanes) {
      for_each_lane<5>([&](int bit) {
        if ((1U << bit) < lanes) {
          value = combine(value, __shfl_xor_sync(~0U, value, 1 << bit));
        }
      });
    };
    const auto size = static_cast<unsigned>(step_) / width;
    within(size);
    if (const unsigned warps = size / warp_threads; warps > 1) {
      __shared__ Real by_warp[most_holding_threads / warp_threads];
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
    for_each_lane<turns>([&](int turn) {
      const auto others = packs[turn].widened();
      for_each_lane<width>(
          [&](int lane) { values_[turn][lane] = function(values_[turn][lane], others[lane]); });
    });
  }

  __device__ __forceinline__ void take(const Packs& packs) {
    for_each_lane<turns>([&](int turn) { values_[turn] = packs[turn].widened(); });
  }

  /// Calls `function(a pack's values, the index of the first in the run)`.
  template <class Function>
  __device__ __forceinline__ void for_each_pack(const Function& function) {
    for_each_lane<turns>([&](int turn) {
      if (at(turn) < length_) {
        function(values_[turn], at(turn));
      }
    });
  }

  template <class Function>
  __device__ __forceinline__ void for_each(const Function& function) {
    for_each_pack([&](auto& values, int /*at*/) {
      for_each_lane<width>([&](int lane) { function(values[lane]); });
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

/// A team prefetches the run of the team that is this many threads after it.
inline constexpr unsigned threads_ahead = 1 << 16;

/// Launches a team of `holders` for each run, early. The kernel also gets how many runs to look
/// ahead.
template <class Operands>
void launch_holders(DeviceStream& stream, void (*kernel)(Operands, Teams, int),
                    const Operands& operands, std::int64_t runs, unsigned holders) {
  const Teams teams{.jobs = runs,
                    .size = holders,
                    .per_block = std::max(128 / holders, 1U),
                    .interleaved = false};
  launch_kernel(stream, kernel,
                {.blocks = teams.blocks(), .threads = teams.threads(), .early = true}, operands,
                teams, static_cast<int>(threads_ahead / holders));
}

}  // namespace cuactor::detail
