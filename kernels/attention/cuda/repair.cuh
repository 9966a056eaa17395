#pragma once

// What our kernels do first when they follow cuDNN. Its faults all show in its results: data past a
// length leaks only as 0 * NaN or 0 * infinity, and a row that the bias or the boolean mask hides
// is NaN or 0. So a block keeps a tile that looks sound, and computes any other again.

#include <cuactor/kernels/attention/cuda/tiles.cuh>

namespace cuactor::detail::attention {

/// Whether the job's rows in `live` hold no size past `limit`, and no NaN. With `doubt_zeros`, a
/// row of zeros fails too.
template <class Real>
__device__ bool looks_sound(const Operand& tensor, const Job& job, Span live,
                            bool doubt_zeros = false,
                            Real limit = std::numeric_limits<Real>::max()) {
  const Rows<Real> rows(tensor, job.batch, job.head, job.rows.within(live));
  Vector<Real> sizes{};
  bool sound = true;
  for (std::int64_t first = 0; first < tensor.columns(); first += side<Real>) {
    const Patch<Real> patch = rows.load(first);
    Patch<Real>::for_each([&](int i, int j) {
      sizes.values[i] += std::abs(patch(i, j));
      sound = sound && std::abs(patch(i, j)) <= limit;
    });
  }
  static_for<share<Real>>([&](int i) {
    const bool zeros = row_sum(sizes.values[i]) == 0 && Patch<Real>::row(i) < rows.count;
    sound = sound && !(doubt_zeros && zeros);
  });
  return __syncthreads_and(sound ? 1 : 0) != 0;
}

/// Sets the job's rows outside `live`, where cuDNN promises nothing.
template <class Real>
__device__ void fill_outside(const Operand& tensor, const Job& job, Span live, Real value = 0) {
  if (job.rows.within(live).size() == job.rows.size()) {
    return;
  }
  for (std::int64_t row = job.rows.begin + (threadIdx.x / row_threads); row < job.rows.end;
       row += row_threads) {
    const std::int64_t columns = row < live.begin || row >= live.end ? tensor.columns() : 0;
    for (std::int64_t column = Patch<Real>::lane(); column < columns; column += row_threads) {
      tensor.set(tensor.at(job.batch, job.head, row, column), value);
    }
  }
}

/// Each of these gives true if the job needs no more work.
template <class Real>
__device__ bool mend_output(const Problem& p, const Job& job, const Band& band) {
  // cuDNN scales scores and their maximum separately, which costs huge ones their digits.
  constexpr Real largest_log_sum = 4096;
  const Span live{0, band.queries};
  const bool saves = p.log_sum_exp.data != nullptr;
  const bool had_bias = p.bias.data != nullptr || p.boolean_mask.data != nullptr;
  if (!band.has_no_empty_row() || !looks_sound<Real>(p.y, job, live, had_bias) ||
      (saves && !looks_sound<Real>(p.log_sum_exp, job, live, false, largest_log_sum))) {
    return false;
  }
  fill_outside<Real>(p.y, job, live);
  if (saves) {
    fill_outside<Real>(p.log_sum_exp, job, live, hidden<Real>);
  }
  return true;
}

template <class Real>
__device__ bool mend_gradient(const Operand& gradient, const Job& job, const Band& band,
                              Span live) {
  if (!band.has_no_empty_row() || !looks_sound<Real>(gradient, job, live)) {
    return false;
  }
  fill_outside<Real>(gradient, job, live);
  return true;
}

}  // namespace cuactor::detail::attention
