#pragma once

// A block takes a tile of queries through their keys, a tile at a time, with an online softmax.

#include <cuactor/kernels/attention/cuda/own_kernels.hpp>
#include <cuactor/kernels/attention/cuda/repair.cuh>

namespace cuactor::detail::attention {

/// Attends to one share of the keys. Writes the columns of one pass, and the statistics.
template <class Real>
__device__ void attend_pass(const Problem& p, Tiles<Real>& tiles, const Job& job, const Band& band,
                            const KeyShares& shares, std::int64_t number,
                            std::int64_t first_column) {
  using Own = Patch<Real>;
  constexpr int width = share<Real>;
  const Rows<Real> q(p.q, job.batch, job.head, job.rows.within({0, band.queries}));
  const std::int64_t key_head = job.head / p.group;
  const Span all = band.keys_of(job.rows);
  const std::int64_t each =
      ((tiles_in<Real>(all.size()) + shares.count - 1) / shares.count) * side<Real>;
  const Span seen = all.piece(all.begin + (number * each), each);
  const std::int64_t place = (job.head * shares.count) + number;

  Sums<Real> y{};
  Vector<Real> largest;
  // Of this thread's columns alone, until the end.
  Vector<Real> total{};
  static_for<width>([&](int i) { largest.values[i] = hidden<Real>; });

  for (std::int64_t first = seen.begin; first < seen.end; first += side<Real>) {
    const Span keys = seen.piece(first, side<Real>);
    Own weights = tiles.dots(q, {p.k, job.batch, key_head, keys});
    static_for<width>([&](int i) {
      const Query query{job.batch, job.head, job.rows.begin + Own::row(i)};
      const auto larger = [](Real a, Real b) { return b > a ? b : a; };
      if (p.caps_or_masks) {
        static_for<width>([&](int j) {
          weights(i, j) =
              p.capped_or_masked_score(band, query, first + Own::score_column(j), weights(i, j));
        });
      } else {
        static_for<width>([&](int j) {
          weights(i, j) = p.score(band, query, first + Own::score_column(j), weights(i, j));
        });
      }
      Real top = largest.values[i];
      static_for<width>([&](int j) { top = larger(top, weights(i, j)); });
      top = across_row(top, larger);
      const Real fade = std::exp(largest.values[i] - shift_for(top));
      largest.values[i] = top;
      total.values[i] *= fade;
      y.for_each_in_row(i, [&](Real& sum) { sum *= fade; });
      static_for<width>([&](int j) {
        const Real weight = std::exp(weights(i, j) - shift_for(top));
        total.values[i] += weight;
        weights(i, j) = weight * p.kept<Real>(query, first + Own::score_column(j));
      });
    });
    tiles.add_sums(y, weights, false, {p.v, job.batch, key_head, keys}, first_column);
  }

  static_for<width>([&](int i) {
    const Real sum = row_sum(total.values[i]);
    const Real inverse = 1 / sum;
    y.for_each_in_row(i, [&](Real& value) { value = sum == 0 ? 0 : value * inverse; });
    const std::int64_t row = job.rows.begin + Own::row(i);
    if (shares.statistics.data != nullptr && Own::lane() == 0 && row < job.rows.end) {
      Real* saved =
          static_cast<Real*>(shares.statistics.data) + shares.statistics.at(job.batch, place, row);
      if (shares.count == 1) {
        saved[0] = largest.values[i] + std::log(sum);
      } else {
        saved[0] = largest.values[i];
        saved[1] = sum;
      }
    }
  });
  Rows<Real>(shares.y, job.batch, place, job.rows).store(y, first_column);
}

template <class Real>
__global__ void __launch_bounds__(block_threads)
    attend(const __grid_constant__ Problem p, const __grid_constant__ KeyShares shares,
           Doubts doubts) {
  __shared__ Tiles<Real> tiles;
  const std::int64_t jobs = jobs_in<Real>(p.y);
  follow_earlier_kernels();
  if (!doubts.has_any(jobs, true)) {
    return;
  }
  for (std::int64_t number = blockIdx.x; number < jobs * shares.count; number += gridDim.x) {
    const std::int64_t chosen = last_first(number % jobs, jobs);
    if (!doubts.has(chosen)) {
      continue;
    }
    const Job job = job_in<Real>(p.y, chosen);
    const Band band = p.band(job.batch);
    for (std::int64_t first = 0; first == 0 || first < p.y.columns(); first += pass_columns) {
      attend_pass(p, tiles, job, band, shares, number / jobs, first);
    }
  }
}

/// One thread for each element of y, and one more for each row's log-sum-exp. It finds its places
/// while the shares are still being computed.
template <class Real>
__global__ void merge_shares(const __grid_constant__ Problem p,
                             const __grid_constant__ KeyShares shares) {
  // The loads for this many shares are issued together, so that their latencies overlap.
  constexpr int at_once = 64 / sizeof(Real);
  const std::int64_t width = p.y.columns() + 1;
  const Query query = p.query(grid_index() / width);
  const auto [batch, head, row] = query;
  const std::int64_t column = grid_index() % width;
  const bool in_y = column < p.y.columns();
  const auto count = static_cast<int>(shares.count);
  const Real* statistics = static_cast<const Real*>(shares.statistics.data) +
                           shares.statistics.at(batch, head * count, row);
  const Real* values =
      static_cast<const Real*>(shares.y.data) + shares.y.at(batch, head * count, row, column);
  const Operand& to = in_y ? p.y : p.log_sum_exp;
  const std::int64_t place = to.at(batch, head, row, in_y ? column : 0);
  follow_earlier_kernels();
  if (batch >= p.batches || to.data == nullptr) {
    return;
  }
  Real largest = hidden<Real>;
  Real total = 0;
  Real sum = 0;
  for (int first = 0; first < count; first += at_once) {
    AlignedVector<Real, 2> saved[at_once];
    Real value[at_once];
    static_for<at_once>([&](int n) {
      const bool exists = first + n < count;
      saved[n] = exists ? AlignedVector<Real, 2>::load(statistics)
                        : AlignedVector<Real, 2>{{hidden<Real>, 0}};
      value[n] = exists && in_y ? *values : 0;
      statistics += shares.statistics.strides[1];
      values += shares.y.strides[1];
    });
    const Real earlier = largest;
    static_for<at_once>([&](int n) { largest = std::max(largest, saved[n].values[0]); });
    const Real fade = std::exp(earlier - shift_for(largest));
    total *= fade;
    sum *= fade;
    static_for<at_once>([&](int n) {
      if (first + n < count) {
        const Real weight = std::exp(saved[n].values[0] - shift_for(largest)) * saved[n].values[1];
        total += weight;
        sum += weight * value[n];
      }
    });
  }
  const Real mean = total == 0 ? 0 : sum / total;
  to.set<Real>(place, in_y ? mean : largest + std::log(total));
}

}  // namespace cuactor::detail::attention
