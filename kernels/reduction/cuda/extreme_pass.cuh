#pragma once

// The kernel of floating minima and maxima, and of their indices. Like that of sums, it loads 16
// bytes at a time. A minimum is the maximum of the negated terms.

#include <array>
#include <cstdint>

#include <cuactor/kernels/common/order_key.hpp>
#include <cuactor/kernels/reduction/cuda/sum_pass.cuh>

namespace cuactor::detail {

/// Finds the largest term.
struct LargestValue : Maximum {
  using Total = float;

  __device__ explicit LargestValue(const ReduceFormula& /*formula*/) {}

  __device__ static Total none() { return identity<float>(); }
  __device__ static Total of(float term, int /*position*/) { return term; }
  __device__ static void store(const ReducePass& pass, const ReducePiece& job, int lane,
                               Total total, float sign) {
    pass.y.store(job.place(pass, lane), sign * total);
  }
};

/// Finds where the largest term is, in one sweep. A total has the term's order key in its high
/// half. Its low half decides ties: it is the position, inverted if the first is to win.
class LargestPosition {
 public:
  using Total = std::uint64_t;

  __device__ explicit LargestPosition(const ReduceFormula& formula)
      : inverted_(formula.second.combine == ReduceSweep::Combine::min ? ~0U : 0U) {}

  __device__ static Total none() { return 0; }
  [[nodiscard]] __device__ Total of(float term, int position) const {
    return (Total{order_key(term)} << 32U) | (static_cast<std::uint32_t>(position) ^ inverted_);
  }
  __device__ Total operator()(Total left, Total right) const { return right > left ? right : left; }

  __device__ void store(const ReducePass& pass, const ReducePiece& job, int lane, Total total,
                        float sign) const {
    const std::int64_t to = job.place(pass, lane);
    const std::int64_t first_term = job.piece * pass.piece_items * (pass.across ? 1 : pass.width);
    const std::int64_t index = first_term + (static_cast<std::uint32_t>(total) ^ inverted_);
    if (pass.pieces == 1) {
      pass.y.store(to, index);
    } else {
      pass.partial_indices[to] = index;
      static_cast<float*>(pass.y.data)[to] =
          sign * from_order_key(static_cast<std::uint32_t>(total >> 32U));
    }
  }

 private:
  std::uint32_t inverted_;
};

/// `Search` is one of the above. The pass's width is that of a pack.
template <class T, class Search>
__global__ void __launch_bounds__(block_threads)
    run_extreme_pass(const __grid_constant__ ReducePass pass) {
  constexpr int width = full_width<T>;
  const Search search(pass.formula);
  const float sign = pass.formula.first.combine == ReduceSweep::Combine::min ? -1.0F : 1.0F;
  follow_earlier_kernels();
  ThreadGroup::for_each_job(pass.grouping, [&](std::int64_t number, const ThreadGroup& threads) {
    const ReducePiece job(pass, number);
    std::array<typename Search::Total, width> totals;
    static_for<width>([&](int lane) { totals[lane] = Search::none(); });
    for_each_own_term<T, width>(pass, job, threads, [&](int item, int lane, float term) {
      const int position = pass.across ? item : (item * width) + lane;
      totals[lane] = search(totals[lane], search.of(sign * term, position));
    });
    combine_lanes(totals, pass, threads, search);
    const int outputs = threads.leads() ? (pass.across ? width : 1) : 0;
#pragma unroll 1
    for (int lane = 0; lane < outputs; ++lane) {
      search.store(pass, job, lane, lane_of(totals, lane), sign);
    }
  });
}

}  // namespace cuactor::detail
