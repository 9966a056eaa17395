#pragma once

#include <algorithm>

#include <cuactor/kernels/holders.hpp>
#include <cuactor/kernels/pack.cuh>
#include <cuactor/kernels/team.cuh>

namespace cuactor::detail {

/// One thread's share of a run of whole packs that its team holds in registers.
template <class T>
class HeldRun {
 public:
  using Real = Accumulator<T>;
  using Packs = std::array<Pack<T>, most_held_packs>;

  __device__ HeldRun(const Team& team, int length)
      : first_(team.first() * width),
        step_(static_cast<int>(team.size()) * width),
        length_(length) {}

  /// This thread's packs of any run of that length. No branch parts the loads, so that all are in
  /// flight at once: a turn past the end reads the first pack.
  [[nodiscard]] __device__ __forceinline__ Packs fetch(const T* run) const {
    Packs packs;
    for_each_lane<most_held_packs>(
        [&](int turn) { packs[turn] = Pack<T>::load(run + (at(turn) < length_ ? at(turn) : 0)); });
    return packs;
  }

  /// Makes each value `function(value, the same element of packs)`.
  template <class Function>
  __device__ __forceinline__ void combine(const Packs& packs, const Function& function) {
    for_each_lane<most_held_packs>([&](int turn) {
      const auto others = packs[turn].widened();
      for_each_lane<width>(
          [&](int lane) { values_[turn][lane] = function(values_[turn][lane], others[lane]); });
    });
  }

  __device__ __forceinline__ void take(const Packs& packs) {
    for_each_lane<most_held_packs>([&](int turn) { values_[turn] = packs[turn].widened(); });
  }

  /// Calls `function(a pack's values, the index of the first in the run)`.
  template <class Function>
  __device__ __forceinline__ void for_each_pack(const Function& function) {
    for_each_lane<most_held_packs>([&](int turn) {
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
  typename Pack<T>::Widened values_[most_held_packs];
};

/// Launches a team of `holders` for each run, early.
template <class Operands>
void launch_holders(DeviceStream& stream, void (*kernel)(Operands, Teams), const Operands& operands,
                    std::int64_t runs, unsigned holders) {
  const Teams teams{.jobs = runs,
                    .size = holders,
                    .per_block = std::max(128 / holders, 1U),
                    .interleaved = false};
  launch_kernel(stream, kernel,
                {.blocks = teams.blocks(), .threads = teams.threads(), .early = true}, operands,
                teams);
}

}  // namespace cuactor::detail
