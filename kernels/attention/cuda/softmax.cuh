#pragma once

// The steps between and after the two matrix products of `plan_with_products`.

#include <cuactor/kernels/attention/cuda/own_kernels.hpp>
#include <cuactor/kernels/common/cuda/thread_group.cuh>

namespace cuactor::detail::attention {

__device__ inline Query query_in(const ScoreRows& rows, std::int64_t row) {
  return {rows.first.batch + (row / rows.queries / rows.heads),
          rows.first.head + (row / rows.queries % rows.heads),
          rows.first.position + (row % rows.queries)};
}

/// A thread group takes each row. Each thread reads only what it has written itself. A query that
/// sees no key gets weights of minus zero, by which `clear_empty_rows` knows it.
template <class Real>
__global__ void __launch_bounds__(max_block_threads)
    weigh_products(const __grid_constant__ Problem p, ScoreRows rows, ThreadGrouping grouping) {
  const Band band = p.band_for(p.queries, p.keys);
  const Operand weights{rows.weights, p.q.dtype};
  ThreadGroup::for_each_job(grouping, [&](std::int64_t row, const ThreadGroup& group) {
    const Query query = query_in(rows, row);
    Real* scores = static_cast<Real*>(rows.products) + (row * rows.pitch);
    Real largest = hidden<Real>;
    group.share(p.keys, [&](std::int64_t key) {
      scores[key] = p.capped_or_masked_score(band, query, key, scores[key]);
      largest = std::max(largest, scores[key]);
    });
    largest = group.reduce(largest, [](Real a, Real b) { return std::max(a, b); });
    const auto weight = [&](std::int64_t key) {
      return std::exp(scores[key] - shift_for(largest));
    };
    Real total = 0;
    group.share(p.keys, [&](std::int64_t key) { total += weight(key); });
    total = group.reduce(total, [](Real a, Real b) { return a + b; });
    const Real inverse = total == 0 ? -Real{0} : 1 / total;
    group.share(p.keys, [&](std::int64_t key) {
      weights.set<Real>((row * rows.pitch) + key, weight(key) * inverse);
    });
    if (group.leads() && p.log_sum_exp.data != nullptr) {
      p.log_sum_exp.set<Real>(p.log_sum_exp.at(query.batch, query.head, query.position),
                              largest + std::log(total));
    }
  });
}

/// A query that sees no key must give 0, but its weights times a value that is not finite are NaN.
template <class Real>
__global__ void clear_empty_rows(const __grid_constant__ Problem p, ScoreRows rows) {
  const Operand weights{rows.weights, p.q.dtype};
  const std::int64_t count = rows.batches * rows.heads * rows.queries;
  for (std::int64_t row = grid_index(); row < count; row += grid_step()) {
    if (const Real first = weights.get<Real>(row * rows.pitch); first == 0 && signbit(first)) {
      const Query query = query_in(rows, row);
      for (std::int64_t column = 0; column < p.y.columns(); ++column) {
        p.y.set<Real>(p.y.at(query.batch, query.head, query.position, column), 0);
      }
    }
  }
}

}  // namespace cuactor::detail::attention
