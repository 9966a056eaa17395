#pragma once

// The kernel of floating sums and means, which are most of a model's reductions. It divides the
// work as reduce_pass.cuh does. With one formula and one dtype, it has the registers to load 16
// bytes at a time.

#include <array>
#include <cstdint>

#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/reduction/cuda/reduce_pass.cuh>

namespace cuactor::detail {

/// Gives the leader of each interleaved thread group its members' totals. It needs two barriers in
/// all, where `ThreadGroup::reduce` would need two for each lane.
template <class Real, std::size_t width, class Combine>
__device__ void combine_lanes_across(std::array<Real, width>& lanes, const ThreadGrouping& grouping,
                                     const Combine& combine) {
  unsigned apart = grouping.per_block;
  for (; apart < warp_threads; apart *= 2) {
    static_for<width>([&](int lane) {
      lanes[lane] =
          combine(lanes[lane], __shfl_xor_sync(~0U, lanes[lane], static_cast<int>(apart)));
    });
  }
  if (apart == block_threads) {
    return;
  }
  __shared__ Real partial[width][block_threads];
  static_for<width>([&](int lane) { partial[lane][threadIdx.x] = lanes[lane]; });
  __syncthreads();
  if (threadIdx.x < grouping.per_block) {
#pragma unroll 1
    for (unsigned other = threadIdx.x + apart; other < block_threads; other += apart) {
      static_for<width>(
          [&](int lane) { lanes[lane] = combine(lanes[lane], partial[lane][other]); });
    }
  }
  __syncthreads();
}

/// Gives the group's leader the total of each of its outputs, from lane 0 on.
template <class Real, std::size_t width, class Combine>
__device__ __forceinline__ void combine_lanes(std::array<Real, width>& lanes,
                                              const ReducePass& pass, const ThreadGroup& threads,
                                              const Combine& combine) {
  if (pass.across) {
    combine_lanes_across(lanes, pass.grouping, combine);
  } else {
    static_for<width - 1>([&](int lane) { lanes[0] = combine(lanes[0], lanes[lane + 1]); });
    lanes[0] = threads.reduce(lanes[0], combine);
  }
}

/// Calls `use(item, lane, term)` for one thread's share of a piece.
template <class T, int width, class Use>
__device__ __forceinline__ void for_each_own_term(const ReducePass& pass, const ReducePiece& job,
                                                  const ThreadGroup& threads, const Use& use) {
  const auto use_items = [&](const T* x, const auto& offset_of) {
    if constexpr (width == 1) {
      threads.share_loads<reduce_batch(width)>(
          job.items, [&](int item) { return x[offset_of(item)]; },
          [&](int item, T term) { use(item, 0, widen(term)); });
    } else {
      threads.share_loads<reduce_batch(width)>(
          job.items, [&](int item) { return Pack<T>::load(x + offset_of(item)); },
          [&](int item, const Pack<T>& pack) {
            const auto terms = pack.widened();
            static_for<width>([&](int lane) { use(item, lane, terms[lane]); });
          });
    }
  };
  const OffsetCalculator<1>& terms = pass.axes.terms;
  const T* start = static_cast<const T*>(pass.x) + job.start(pass);
  const std::int64_t first_item = job.piece * pass.piece_items;
  const int terms_per_item = pass.across ? 1 : width;
  if (terms.row_length() == terms.count()) {
    const std::int64_t stride = terms.row_strides()[0] * terms_per_item;
    use_items(start + (first_item * stride), [&](int item) { return item * stride; });
  } else {
    use_items(start, [&](int item) { return terms.at((first_item + item) * terms_per_item)[0]; });
  }
}

/// `width` is one, or that of a pack.
template <class T, int width>
__global__ void __launch_bounds__(block_threads)
    run_sum_pass(const __grid_constant__ ReducePass pass) {
  using Real = Accumulator<T>;
  follow_earlier_kernels();
  ThreadGroup::for_each_job(pass.grouping, [&](std::int64_t number, const ThreadGroup& threads) {
    const ReducePiece job(pass, number);
    std::array<Real, width> sums{};
    for_each_own_term<T, width>(pass, job, threads,
                                [&](int /*item*/, int lane, Real term) { sums[lane] += term; });
    combine_lanes(sums, pass, threads, Sum{});
    if (!threads.leads()) {
      return;
    }
    const bool is_mean = pass.formula.finish == ReduceFormula::Finish::mean;
    const Real divisor = is_mean ? static_cast<Real>(pass.formula.terms) : 1;
    if constexpr (width > 1) {
      T* to = static_cast<T*>(pass.y.data) + job.at[1];
      if (pass.across && pass.pieces == 1 && pass.y.dtype == dtype_of<T> &&
          pass.axes.starts.row_strides()[1] == 1 &&
          reinterpret_cast<std::uintptr_t>(to) % vector_bytes == 0) {
        blend_into<width>(to, pass.y.blend, [&](int lane) { return sums[lane] / divisor; });
        return;
      }
    }
#pragma unroll 1
    for (int lane = 0; lane < (pass.across ? width : 1); ++lane) {
      pass.y.store(job.place(pass, lane), lane_of(sums, lane) / divisor);
    }
  });
}

}  // namespace cuactor::detail
