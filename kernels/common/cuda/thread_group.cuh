#pragma once

// Kernels made of many jobs, each of which reduces a number of items. A thread group does each
// job: from a single thread, through part of a warp, up to a whole block.

#include <algorithm>
#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>

namespace cuactor::detail {

inline constexpr unsigned warp_threads = 32;
inline constexpr unsigned max_block_threads = 1024;

/// Combines the values of each `lanes` neighbours in a warp, and gives each the result. `lanes` is
/// a power of two. The whole warp must call it.
template <class Real, class Combine>
__device__ __forceinline__ Real reduce_neighbours(Real value, unsigned lanes,
                                                  const Combine& combine) {
  // A shuffle too many costs less than a branch.
  static_for<5>([&](int bit) {
    const Real other = __shfl_xor_sync(~0U, value, 1 << bit);
    value = (1U << bit) < lanes ? combine(value, other) : value;
  });
  return value;
}

/// The work of such a kernel. Distances are between neighbours in the input, in elements.
struct Workload {
  std::int64_t jobs;
  std::int64_t job_distance;
  std::int64_t items;
  std::int64_t item_distance;
};

/// How a launch is divided into thread groups. Every figure but `jobs` is a power of two.
struct ThreadGrouping {
  /// `of` gives a thread at least this many items, if its job has them.
  static constexpr std::int64_t least_items_each = 4;

  std::int64_t jobs;
  unsigned size;
  unsigned per_block;
  /// Whether neighbouring threads belong to neighbouring thread groups, rather than to the same
  /// one.
  bool interleaved;

  /// Gives neighbouring threads whatever lies close in memory, so that their loads coalesce.
  static ThreadGrouping of(const Workload& work) {
    constexpr unsigned least_interleaved = 8;
    constexpr std::int64_t threads_to_fill_a_gpu = 1 << 17;

    const bool interleaved =
        work.jobs >= least_interleaved && work.job_distance / 4 <= work.item_distance;
    const unsigned least_per_block = interleaved ? least_interleaved : 1;
    unsigned size = 1;
    while (size * least_per_block < max_block_threads &&
           2 * least_items_each * size <= work.items &&
           (work.jobs < threads_to_fill_a_gpu / size || (!interleaved && size < block_threads))) {
      size *= 2;
    }
    return {work.jobs, size, std::max(block_threads / size, least_per_block), interleaved};
  }

  [[nodiscard]] unsigned threads() const { return size * per_block; }
  [[nodiscard]] unsigned blocks() const {
    return static_cast<unsigned>(std::min<std::int64_t>(((jobs - 1) / per_block) + 1, 1 << 20));
  }
};

/// A thread's place in its thread group.
class ThreadGroup {
 public:
  /// Calls `function(job, thread_group)` for the calling thread's jobs. All threads of a block make
  /// equally many calls, since they meet in `reduce`: thread groups left over get the last job, and
  /// no share of it.
  template <class Function>
  __device__ static void for_each_job(const ThreadGrouping& grouping, const Function& function) {
    // A GPU has no instruction that divides.
    const auto thread_over = [](unsigned power_of_two) {
      return threadIdx.x >> (31 - __clz(static_cast<int>(power_of_two)));
    };
    const unsigned spacing = grouping.interleaved ? grouping.per_block : 1;
    const unsigned member = thread_over(spacing) & (grouping.size - 1);
    const unsigned number =
        grouping.interleaved ? threadIdx.x & (spacing - 1) : thread_over(grouping.size);
    const std::int64_t per_block = grouping.per_block;
    for (std::int64_t first = blockIdx.x * per_block; first < grouping.jobs;
         first += gridDim.x * per_block) {
      const bool working = first + number < grouping.jobs;
      function(working ? first + number : grouping.jobs - 1,
               ThreadGroup(grouping.size, spacing, member, working));
    }
  }

  [[nodiscard]] __device__ unsigned size() const { return size_; }
  /// This thread's number in the thread group, or one past any count if the thread group is left
  /// over.
  [[nodiscard]] __device__ int first() const {
    return working_ ? static_cast<int>(member_) : INT32_MAX / 64;
  }
  /// True for one thread per job.
  [[nodiscard]] __device__ bool leads() const { return working_ && member_ == 0; }

  /// Calls `function(index)` for this thread's share of [0, count).
  template <class Function>
  __device__ void share(std::int64_t count, const Function& function) const {
    const std::int64_t end = working_ ? count : 0;
#pragma unroll 4
    for (std::int64_t index = member_; index < end; index += size_) {
      function(index);
    }
  }

  /// Calls `use(index, load(index))` for the same share. A thread stalls at the first use of what
  /// it has loaded, so it makes `batch` loads before that, and waits for them together.
  template <int batch, class Index, class Load, class Use>
  __device__ __forceinline__ void share_loads(Index count, const Load& load, const Use& use) const {
    const Index end = working_ ? count : 0;
    const auto step = static_cast<Index>(size_);
#pragma unroll 1
    for (auto first = static_cast<Index>(member_); first < end; first += batch * step) {
      decltype(load(first)) loaded[batch];
      // No branch parts the loads: a turn past the end repeats the first.
      static_for<batch>([&](int turn) {
        const Index index = first + (turn * step);
        loaded[turn] = load(index < end ? index : first);
      });
      static_for<batch>([&](int turn) {
        if (const Index index = first + (turn * step); index < end) {
          use(index, loaded[turn]);
        }
      });
    }
  }

  /// Combines the members' values and gives each the result. The whole block must call it.
  template <class Real, class Combine>
  __device__ Real reduce(Real value, const Combine& combine) const {
    // Members differ in those bits of their thread index that are worth from `spacing_` up to
    // `end`.
    const unsigned end = spacing_ * size_;
    unsigned bit = spacing_;
    for (; bit < end && bit < warp_threads; bit *= 2) {
      value = combine(value, __shfl_xor_sync(~0U, value, static_cast<int>(bit)));
    }
    if (bit < end) {
      __shared__ Real partial[max_block_threads];
      // A warp has one value if the members are neighbours, and otherwise several.
      const unsigned warp = threadIdx.x / warp_threads;
      if (spacing_ > 1 || threadIdx.x % warp_threads == 0) {
        partial[spacing_ == 1 ? warp : threadIdx.x] = value;
      }
      __syncthreads();
      if (spacing_ == 1) {
        const unsigned warps = size_ / warp_threads;
        value = partial[(warp & ~(warps - 1)) + (threadIdx.x & (warps - 1))];
#pragma unroll 1
        for (bit = 1; bit < warps; bit *= 2) {
          value = combine(value, __shfl_xor_sync(~0U, value, static_cast<int>(bit)));
        }
      } else {
        const unsigned first = threadIdx.x & ~(end - bit);
        value = partial[first];
        for (unsigned other = bit; other < end; other += bit) {
          value = combine(value, partial[first + other]);
        }
      }
      __syncthreads();
    }
    return value;
  }

 private:
  __device__ ThreadGroup(unsigned size, unsigned spacing, unsigned member, bool working)
      : size_(size), spacing_(spacing), member_(member), working_(working) {}

  unsigned size_;
  unsigned spacing_;
  unsigned member_;
  bool working_;
};

}  // namespace cuactor::detail
