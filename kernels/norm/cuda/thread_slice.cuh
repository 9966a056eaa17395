#pragma once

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
  };

  /// Threads past the sweep's end get a valid place and no steps, since they take part in shuffles.
  __device__ ThreadSlice(const NormProblem& problem, const Sweep& sweep)
      : problem_(problem), sweep_(sweep), working_(grid_index() < sweep.threads()) {
    const std::int64_t thread = working_ ? grid_index() : 0;
    std::int64_t last_column = 0;
    if (sweep.down) {
      const std::int64_t line = thread / sweep.packs;
      channel_ = (thread - (line * sweep.packs)) * Pack<T>::width;
      sample_ = line / sweep.splits;
      split_ = line - (sample_ * sweep.splits);
      offset_ = (((sample_ * sweep.rows) + split_) * sweep.length) + channel_;
      steps_ = steps_in(sweep.rows);
      partial_ = (line / sweep.stacked * sweep.length) + channel_;
      last_column = channel_;
    } else {
      const std::int64_t row = thread / sweep.splits;
      split_ = thread - (row * sweep.splits);
      sample_ = problem.trailing ? row : row / problem.channels();
      channel_ = problem.trailing ? 0 : row - (sample_ * problem.channels());
      offset_ = (row * sweep.length) + (split_ * Pack<T>::width);
      steps_ = steps_in(sweep.packs);
      partial_ = thread / sweep.sharing();
      last_column = (split_ + ((steps_ - 1) * sweep.splits)) * Pack<T>::width;
    }
    const std::int64_t rest = sweep.length - last_column;
    last_components_ = rest < Pack<T>::width ? static_cast<int>(rest) : Pack<T>::width;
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

  /// Calls `function(step, pack of first, pack of second)`. `second` may be null. The next packs
  /// are loaded beforehand, since the compiler cannot move loads above the function's stores.
  template <class Function>
  __device__ __forceinline__ void for_each_step(const T* first, const T* second,
                                                const Function& function) const {
    const std::int64_t stride = sweep_.splits * (sweep_.down ? sweep_.length : Pack<T>::width);
    Pack<T> next_first;
    Pack<T> next_second;
#pragma unroll 1
    for (int number = -1; number < steps_; ++number) {
      const Pack<T> of_first = next_first;
      const Pack<T> of_second = next_second;
      const std::int64_t offset = offset_ + (number * stride);
      if (number + 1 < steps_) {
        next_first = Pack<T>::load(first + offset + stride, sweep_.vectors, components(number + 1));
        if (second != nullptr) {
          next_second =
              Pack<T>::load(second + offset + stride, sweep_.vectors, components(number + 1));
        }
      }
      if (number >= 0) {
        function(Step{offset, number, components(number)}, of_first, of_second);
      }
    }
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
      const bool leads = working_ && split_ % sweep_.stacked == 0;
      static_for<full_width<T>>([&](int component) {
        const PartialSums of_column = add_stacked(sums(component), leads);
        if (leads && component < last_components_) {
          partials[partial_ + component] = of_column;
        }
      });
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
  /// Gives the first of a column's stacked slices the total of their sums.
  [[nodiscard]] __device__ PartialSums add_stacked(PartialSums own, bool leads) const {
    if (sweep_.stacked == 1) {
      return own;
    }
    __shared__ PartialSums by_thread[Sweep::most_block_threads];
    by_thread[threadIdx.x] = own;
    __syncthreads();
    const int slices = leads ? sweep_.stacked : 0;
#pragma unroll 4
    for (int slice = 1; slice < slices; ++slice) {
      own += by_thread[threadIdx.x + (slice * static_cast<int>(sweep_.packs))];
    }
    __syncthreads();
    return own;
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
  int steps_;
  int last_components_;
};

}  // namespace cuactor::detail
