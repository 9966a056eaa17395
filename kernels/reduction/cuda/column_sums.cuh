#pragma once

// Sums and means down the columns of small matrices, as in a global pool with channels last. Such a
// launch takes a few microseconds, most of which `run_sum_pass` spends on finding offsets and on
// combining lanes. Here a thread has one batch of loads to make, if the columns are short enough.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/reduction/cuda/reduce_pass.cuh>

namespace cuactor::detail {

/// A block sums a band of packs down one matrix: `threadIdx.x` is the pack, and `threadIdx.y` the
/// thread's first row. `blockIdx.x` is the matrix, and `blockIdx.y` the band.
struct ColumnSums {
  static constexpr int batch = 8;
  static constexpr unsigned most_threads = 512;

  /// For a floating sum or mean across outputs, in whole packs. None if it has more axes than
  /// matrices, rows and columns, or too many rows.
  static std::optional<ColumnSums> of(const ReducePass& pass) {
    const Layout starts = pass.axes.starts.merged(0);
    const Layout outputs = pass.axes.starts.merged(1);
    const std::int64_t rows = pass.axes.terms.count();
    if (starts.rank() > 2 || rows != pass.axes.terms.row_length() || rows > most_rows ||
        starts.count() > most_columns) {
      return std::nullopt;
    }
    const bool several = starts.rank() == 2;
    const auto packs = static_cast<unsigned>(starts.shape[0] / pass.width);
    const std::int64_t matrices = several ? starts.shape[1] : 1;
    const dim3 threads = block_for(matrices, rows, packs);
    const bool is_mean = pass.formula.finish == ReduceFormula::Finish::mean;
    return ColumnSums{.grid = {.blocks = {static_cast<unsigned>(matrices),
                                          static_cast<unsigned>(divide_up(packs, threads.x))},
                               .threads = threads,
                               .early = true},
                      .shape = {.rows = static_cast<unsigned>(rows),
                                .packs = packs,
                                .row_stride = pass.axes.terms.row_strides()[0],
                                .matrix_stride = several ? starts.strides[1] : 0,
                                .y_column_stride = outputs.strides[0],
                                .y_matrix_stride = several ? outputs.strides[1] : 0,
                                .divisor = is_mean ? static_cast<float>(rows) : 1}};
  }

  struct Shape {
    unsigned rows;
    /// In each row.
    unsigned packs;
    std::int64_t row_stride;
    std::int64_t matrix_stride;
    std::int64_t y_column_stride;
    std::int64_t y_matrix_stride;
    float divisor;
  };

  Grid grid;
  Shape shape;

 private:
  /// Longer columns are better cut into pieces.
  static constexpr std::int64_t most_rows = 4096;
  /// Of all matrices. It keeps the bands within a grid's limit.
  static constexpr std::int64_t most_columns = 1 << 18;

  /// The band's width and the block's height. Both are powers of two, and make whole warps.
  static dim3 block_for(std::int64_t matrices, std::int64_t rows, unsigned packs) {
    constexpr unsigned packs_in_sector = 2;
    constexpr unsigned packs_in_cache_line = 8;
    constexpr std::int64_t blocks_to_fill_a_gpu = 128;
    constexpr unsigned threads_wanted = 128;
    // Whole cache lines load fastest, but narrower bands give more blocks.
    unsigned least_band = std::clamp(std::bit_ceil(packs), packs_in_sector, packs_in_cache_line);
    while (least_band > packs_in_sector &&
           matrices * divide_up(packs, least_band) < blocks_to_fill_a_gpu) {
      least_band /= 2;
    }
    const unsigned height = std::min(std::bit_ceil(static_cast<unsigned>(divide_up(rows, batch))),
                                     most_threads / least_band);
    const unsigned band = std::min({threads_wanted / height, std::bit_ceil(packs), warp_threads});
    return {std::max({band, least_band, warp_threads / height}), height};
  }
};

template <class T>
__global__ void __launch_bounds__(ColumnSums::most_threads, 2)
    sum_columns(const T* x, ReduceOutput y, ColumnSums::Shape shape) {
  constexpr int width = full_width<T>;
  const unsigned first_pack = blockIdx.y * blockDim.x;
  // Threads past the row's end repeat its last pack.
  const T* column = x + (blockIdx.x * shape.matrix_stride) +
                    (min(first_pack + threadIdx.x, shape.packs - 1) * width);
  follow_earlier_kernels();

  typename Pack<T>::Widened sums{};
#pragma unroll 1
  for (unsigned first = threadIdx.y; first < shape.rows; first += ColumnSums::batch * blockDim.y) {
    Pack<T> packs[ColumnSums::batch];
    static_for<ColumnSums::batch>([&](int turn) {
      if (const unsigned row = first + (turn * blockDim.y); row < shape.rows) {
        packs[turn] = Pack<T>::load(column + (row * shape.row_stride));
      }
    });
    static_for<ColumnSums::batch>([&](int turn) {
      const auto terms = packs[turn].widened();
      static_for<width>([&](int lane) { sums[lane] += terms[lane]; });
    });
  }
#pragma unroll 1
  for (unsigned apart = blockDim.x; apart < warp_threads; apart *= 2) {
    static_for<width>(
        [&](int lane) { sums[lane] += __shfl_xor_sync(~0U, sums[lane], static_cast<int>(apart)); });
  }

  // Each warp leaves its sums of the band, and a thread for each column adds them up.
  __shared__ float by_warp[ColumnSums::most_threads * width];
  const unsigned thread = (threadIdx.y * blockDim.x) + threadIdx.x;
  const unsigned threads = blockDim.x * blockDim.y;
  const unsigned columns = blockDim.x * width;
  if (thread % warp_threads < blockDim.x) {
    float* own = by_warp + (thread / warp_threads * columns) + (threadIdx.x * width);
    static_for<width>([&](int lane) { own[lane] = sums[lane]; });
  }
  __syncthreads();
  const unsigned end = min(columns, (shape.packs - first_pack) * width);
#pragma unroll 1
  for (unsigned index = thread; index < end; index += threads) {
    float total = 0;
#pragma unroll 4
    for (unsigned warp = 0; warp < threads / warp_threads; ++warp) {
      total += by_warp[(warp * columns) + index];
    }
    y.store((blockIdx.x * shape.y_matrix_stride) +
                (((first_pack * width) + index) * shape.y_column_stride),
            total / shape.divisor);
  }
}

}  // namespace cuactor::detail
