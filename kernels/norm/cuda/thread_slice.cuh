#pragma once

#include <algorithm>
#include <cstdint>

#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/norm/cuda/operands.cuh>

namespace cuactor::detail {

/// The calling thread's part of a `Sweep`. Each component stays within one set and one channel,
/// except in a layer norm: there the channels change along a row, and the sets down a column.
template <class T>
class ThreadSlice {
 public:
  struct Step {
    std::int64_t offset;
    int number;
    int components;
    /// That of a later step, which is prefetched.
    std::int64_t later_offset;
  };

  /// Threads past the sweep's end, or past a row's, get a valid place and no steps, since they take
  /// part in shuffles and barriers. It touches no global memory.
  __device__ ThreadSlice(const NormProblem& problem, const Sweep& sweep)
      : problem_(problem), sweep_(sweep) {
    const std::int64_t block = sweep.reversed ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
    std::int64_t rest = (block * blockDim.x) + threadIdx.x;
    working_ = rest < sweep.threads();
    rest = working_ ? rest : 0;
    const auto split_off = [&](std::int64_t size) {
      const std::int64_t remainder = rest % size;
      rest /= size;
      return remainder;
    };
    std::int64_t last_column = 0;
    if (sweep.down) {
      std::int64_t pack = split_off(sweep.band);
      level_ = static_cast<int>(split_off(sweep.stacked));
      pack += split_off(sweep.bands()) * sweep.band;
      working_ = working_ && pack < sweep.packs;
      channel_ = working_ ? pack * Pack<T>::width : 0;
      partial_ = (rest * sweep.length) + channel_;
      split_ = (split_off(sweep.parts()) * sweep.stacked) + level_;
      sample_ = rest;
      offset_ = (((sample_ * sweep.rows) + split_) * sweep.length) + channel_;
      steps_ = steps_in(sweep.rows);
      last_column = channel_;
    } else {
      partial_ = rest / sweep.sharing();
      split_ = split_off(sweep.splits);
      offset_ = (rest * sweep.length) + (split_ * Pack<T>::width);
      channel_ = problem.trailing ? 0 : split_off(problem.channels());
      sample_ = rest;
      steps_ = steps_in(sweep.packs);
      last_column = (split_ + ((steps_ - 1) * sweep.splits)) * Pack<T>::width;
    }
    last_components_ =
        static_cast<int>(std::min(sweep.length - last_column, std::int64_t{Pack<T>::width}));
    steps_ = working_ ? steps_ : 0;
  }

  /// Calls `function(component, sample, group, channel)`. Components past a row's end repeat the
  /// last one.
  template <class Function>
  __device__ __forceinline__ void for_each_place(const Function& function) const {
    std::int64_t channel = channel_;
    std::int64_t group = channel / problem_.depth;
    std::int64_t next_group = (group + 1) * problem_.depth;
    static_for<full_width<T>>([&](int component) {
      function(component, sample_, group, channel);
      if (sweep_.down && component + 1 < last_components_ && ++channel == next_group) {
        ++group;
        next_group += problem_.depth;
      }
    });
  }

  /// Calls `use(step, load(step))` for each step. A thread stalls at the first use of what it has
  /// loaded, so it makes a batch of loads before that, and waits for them together.
  template <class Load, class Use>
  __device__ __forceinline__ void for_each_step(const Load& load, const Use& use) const {
    constexpr int batch = 4;
    const std::int64_t stride = sweep_.splits * (sweep_.down ? sweep_.length : Pack<T>::width);
    const auto step_at = [&](int taken) {
      const auto number_of = [&](int nth) { return sweep_.reversed ? steps_ - 1 - nth : nth; };
      const int number = number_of(taken);
      const int later = number_of(min(taken + sweep_.ahead, steps_ - 1));
      return Step{offset_ + (number * stride), number, components(number),
                  offset_ + (later * stride)};
    };
#pragma unroll 1
    for (int first = 0; first < steps_; first += batch) {
      decltype(load(Step{})) loaded[batch];
      // A turn past the end repeats the last.
      static_for<batch>(
          [&](int turn) { loaded[turn] = load(step_at(min(first + turn, steps_ - 1))); });
      // The values are shifted to the front, so that `use` is compiled once.
#pragma unroll 1
      for (int taken = first; taken < min(first + batch, steps_); ++taken) {
        use(step_at(taken), loaded[0]);
        static_for<batch - 1>([&](int turn) { loaded[turn] = loaded[turn + 1]; });
      }
    }
  }

  /// A step's pack of a tensor, or zeros if that is null. Few threads fit on a multiprocessor, so
  /// their loads alone would not keep the memory busy: it also asks for a later step's pack.
  [[nodiscard]] __device__ Pack<T> load(const T* tensor, const Step& step) const {
    if (tensor == nullptr) {
      return {};
    }
    if (sweep_.ahead != 0) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(tensor + step.later_offset));
    }
    return Pack<T>::load(tensor + step.offset, sweep_.vectors, step.components);
  }

  /// The row of the slab, or the pack of the row, that a step is at.
  [[nodiscard]] __device__ std::int64_t index(const Step& step) const {
    return split_ + (step.number * sweep_.splits);
  }
  /// How many elements a component sees. Down a column, a component past the row's end is never
  /// used.
  [[nodiscard]] __device__ int count(int component) const {
    return steps_ > 0 && component >= last_components_ ? steps_ - 1 : steps_;
  }

  /// Writes the `PartialSums` that `sums(component)` gives. The whole block must call it.
  template <class Function>
  __device__ __forceinline__ void write_sums(PartialSums* partials, const Function& sums) const {
    if (sweep_.down) {
      write_column_sums(partials, sums);
      return;
    }
    PartialSums total{0, 0};
    static_for<full_width<T>>([&](int component) { total += sums(component); });
    for (int bit = 1; bit < sweep_.sharing(); bit *= 2) {
      total.first += __shfl_xor_sync(~0U, total.first, bit);
      total.second += __shfl_xor_sync(~0U, total.second, bit);
    }
    if (working_ && (split_ & (sweep_.sharing() - 1)) == 0) {
      partials[partial_] = total;
    }
  }

 private:
  /// The stacked slices of a column share out its components, and add up their sums of each.
  template <class Function>
  __device__ __forceinline__ void write_column_sums(PartialSums* partials,
                                                    const Function& sums) const {
    __shared__ PartialSums by_thread[Pack<T>::width][Sweep::most_block_threads];
    static_for<full_width<T>>(
        [&](int component) { by_thread[component][threadIdx.x] = sums(component); });
    __syncthreads();
    const int top = static_cast<int>(threadIdx.x) - (level_ * sweep_.band);
#pragma unroll 1
    for (int component = level_; working_ && component < last_components_;
         component += sweep_.stacked) {
      PartialSums total{0, 0};
#pragma unroll 4
      for (int level = 0; level < sweep_.stacked; ++level) {
        total += by_thread[component][top + (level * sweep_.band)];
      }
      partials[partial_ + component] = total;
    }
  }

  [[nodiscard]] __device__ int steps_in(std::int64_t count) const {
    return static_cast<int>((count - split_ + sweep_.splits - 1) / sweep_.splits);
  }
  [[nodiscard]] __device__ int components(int number) const {
    return sweep_.down || number + 1 == steps_ ? last_components_ : Pack<T>::width;
  }

  const NormProblem& problem_;
  const Sweep& sweep_;
  bool working_;
  std::int64_t sample_;
  std::int64_t channel_;
  std::int64_t split_;
  std::int64_t offset_;
  std::int64_t partial_;
  /// Its place among the stacked slices.
  int level_ = 0;
  int steps_;
  int last_components_;
};

}  // namespace cuactor::detail
