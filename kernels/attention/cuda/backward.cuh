#pragma once

// One kernel for dq, one for dk and dv, and one for dbias. Each computes the scores again, so that
// every element is summed by one thread in a fixed order.

#include <cuactor/kernels/attention/cuda/repair.cuh>

namespace cuactor::detail::attention {

/// A tile of queries, all within their length, and what their scores' gradients need of them.
template <class Real>
struct QueryTile {
  using Own = Patch<Real>;

  __device__ QueryTile(const Problem& p, const Job& some)
      : job(some), q(p.q, job.batch, job.head, job.rows), dy(p.dy, job.batch, job.head, job.rows) {
    const Rows<Real> y(p.y, job.batch, job.head, job.rows);
    for (std::int64_t first = 0; first < p.y.columns(); first += side<Real>) {
      const Own of_y = y.load(first);
      const Own of_dy = dy.load(first);
      Own::for_each([&](int i, int j) { dy_y.values[i] += of_y(i, j) * of_dy(i, j); });
    }
    const auto* saved = static_cast<const Real*>(p.log_sum_exp.data);
    static_for<share<Real>>([&](int i) {
      dy_y.values[i] = row_sum(dy_y.values[i]);
      const std::int64_t row = job.rows.begin + Own::row(i);
      log_sums.values[i] =
          row < job.rows.end ? saved[p.log_sum_exp.at(job.batch, job.head, row)] : hidden<Real>;
    });
  }

  /// Against a tile of keys within their length. Both patches are zero outside the two spans.
  __device__ ScoreGradient<Own> gradients(const Problem& p, Tiles<Real>& tiles, const Band& band,
                                          Span keys) const {
    const std::int64_t key_head = job.head / p.group;
    ScoreGradient<Own> all{tiles.dots(q, {p.k, job.batch, key_head, keys}),
                           tiles.dots(dy, {p.v, job.batch, key_head, keys})};
    Own::for_each([&](int i, int j) {
      const Query query{job.batch, job.head, job.rows.begin + Own::row(i)};
      const std::int64_t key = keys.begin + Own::score_column(j);
      const auto one = p.gradient(query, key, p.score(band, query, key, all.weight(i, j)),
                                  log_sums.values[i], all.slope(i, j), dy_y.values[i]);
      all.weight(i, j) = one.weight;
      all.slope(i, j) = one.slope;
    });
    return all;
  }

  Job job;
  Rows<Real> q;
  Rows<Real> dy;
  Vector<Real> dy_y{};
  Vector<Real> log_sums{};
};

template <class Real>
__global__ void __launch_bounds__(block_threads)
    query_gradients(const __grid_constant__ Problem p, Doubts doubts) {
  __shared__ Tiles<Real> tiles;
  const std::int64_t jobs = jobs_in<Real>(p.dq);
  follow_earlier_kernels();
  if (!doubts.has_any(jobs, true)) {
    return;
  }
  for (std::int64_t number = blockIdx.x; number < jobs; number += gridDim.x) {
    if (!doubts.has(last_first(number, jobs))) {
      continue;
    }
    const Job job = job_in<Real>(p.dq, last_first(number, jobs));
    const Band band = p.band(job.batch);
    const Span live{0, band.queries};
    const QueryTile<Real> queries(p, {job.batch, job.head, job.rows.within(live)});
    const Span seen = band.keys_of(job.rows);
    for (std::int64_t column = 0; column < p.dq.columns(); column += pass_columns) {
      Sums<Real> dq{};
      for (std::int64_t first = seen.begin; first < seen.end; first += side<Real>) {
        const Span keys = seen.piece(first, side<Real>);
        tiles.add_sums(dq, queries.gradients(p, tiles, band, keys).slope, false,
                       {p.k, job.batch, job.head / p.group, keys}, column);
      }
      static_for<share<Real>>([&](int i) {
        const bool empty = queries.log_sums.values[i] == hidden<Real>;
        dq.for_each_in_row(i, [&](Real& value) { value = empty ? 0 : value; });
      });
      Rows<Real>(p.dq, job.batch, job.head, job.rows)
          .store(dq, column, static_cast<Real>(p.given.scale));
    }
  }
}

template <class Real>
__global__ void __launch_bounds__(block_threads)
    key_gradients(const __grid_constant__ Problem p, Doubts doubts) {
  __shared__ Tiles<Real> tiles;
  const std::int64_t jobs = jobs_in<Real>(p.dk);
  follow_earlier_kernels();
  if (!doubts.has_any(jobs, false)) {
    return;
  }
  for (std::int64_t number = blockIdx.x; number < jobs; number += gridDim.x) {
    if (!doubts.has(number)) {
      continue;
    }
    const Job job = job_in<Real>(p.dk, number);
    const Band band = p.band(job.batch);
    const Span keys = job.rows.within({0, band.keys});
    const Span seeing = band.queries_of(keys);
    for (std::int64_t column = 0; column < p.dk.columns() || column < p.dv.columns();
         column += pass_columns) {
      Sums<Real> dk{};
      Sums<Real> dv{};
      for (std::int64_t head = job.head * p.group; head < (job.head + 1) * p.group; ++head) {
        for (std::int64_t first = seeing.begin; first < seeing.end; first += side<Real>) {
          const QueryTile<Real> queries(p, {job.batch, head, seeing.piece(first, side<Real>)});
          const auto found = queries.gradients(p, tiles, band, keys);
          tiles.add_sums(dv, found.weight, true, queries.dy, column);
          tiles.add_sums(dk, found.slope, true, queries.q, column);
        }
      }
      static_for<share<Real>>([&](int i) {
        const bool past = Patch<Real>::row(i) >= keys.size();
        const auto clear = [&](Real& value) { value = past ? 0 : value; };
        dk.for_each_in_row(i, clear);
        dv.for_each_in_row(i, clear);
      });
      Rows<Real>(p.dk, job.batch, job.head, job.rows)
          .store(dk, column, static_cast<Real>(p.given.scale));
      Rows<Real>(p.dv, job.batch, job.head, job.rows).store(dv, column);
    }
  }
}

/// Along an axis, the positions that make up some of dbias's: all of them, if it is broadcast.
__device__ inline Span summed_into(Span some, std::int64_t bias_size, std::int64_t size) {
  return bias_size == 1 ? Span{0, size} : some;
}

/// The sum of all tiles of slopes that fall on one tile of dbias.
template <class Real>
__device__ Patch<Real> sum_slopes(const Problem& p, Tiles<Real>& tiles, const Job& job,
                                  Span columns) {
  const auto& shape = p.dbias.shape;
  const Span batches = summed_into({job.batch, job.batch + 1}, shape[0], p.batches);
  const Span heads = summed_into({job.head, job.head + 1}, shape[1], p.heads);
  Patch<Real> sums{};
  for (std::int64_t batch = batches.begin; batch < batches.end; ++batch) {
    const Band band = p.band(batch);
    const Span rows = summed_into(job.rows, shape[2], p.queries).within({0, band.queries});
    const Span keys = summed_into(columns, shape[3], p.keys).within({0, band.keys});
    for (std::int64_t head = heads.begin; head < heads.end; ++head) {
      for (std::int64_t row = rows.begin; row < rows.end; row += side<Real>) {
        const QueryTile<Real> queries(p, {batch, head, rows.piece(row, side<Real>)});
        for (std::int64_t key = keys.begin; key < keys.end; key += side<Real>) {
          const Span some = keys.piece(key, side<Real>);
          if (band.keys_of(queries.job.rows).within(some).size() > 0) {
            const Patch<Real> slopes = queries.gradients(p, tiles, band, some).slope;
            Patch<Real>::for_each([&](int i, int j) { sums(i, j) += slopes(i, j); });
          }
        }
      }
    }
  }
  return sums;
}

template <class Real>
constexpr std::int64_t bias_jobs(const Problem& p) {
  return jobs_in<Real>(p.dbias) * tiles_in<Real>(p.dbias.columns());
}

template <class Real>
__global__ void __launch_bounds__(block_threads) bias_gradients(const __grid_constant__ Problem p) {
  __shared__ Tiles<Real> tiles;
  const std::int64_t across = tiles_in<Real>(p.dbias.columns());
  for (std::int64_t number = blockIdx.x; number < bias_jobs<Real>(p); number += gridDim.x) {
    const Job job = job_in<Real>(p.dbias, number / across);
    const Span columns = Span{0, p.dbias.columns()}.piece(number % across * side<Real>, side<Real>);
    tiles.share_scores(sum_slopes(p, tiles, job, columns), false);
    __syncthreads();
    const auto width = static_cast<int>(columns.size());
    const int rows_each = p.dbias.shape[2] == 1 ? side<Real> : 1;
    const int columns_each = p.dbias.shape[3] == 1 ? side<Real> : 1;
    for (auto index = static_cast<int>(threadIdx.x); index < job.rows.size() * width;
         index += block_threads) {
      const int row = index / width;
      const int column = index % width;
      Real sum = 0;
      for (int term = 0; term < rows_each * columns_each; ++term) {
        sum += tiles.score(row + (term / columns_each), column + (term % columns_each));
      }
      p.dbias.set(p.dbias.at(job.batch, job.head, job.rows.begin + row, columns.begin + column),
                  sum);
    }
  }
}

}  // namespace cuactor::detail::attention
