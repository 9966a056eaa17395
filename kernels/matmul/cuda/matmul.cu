#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/epilogue/sums.hpp>
#include <cuactor/kernels/matmul/matmul.hpp>
#include <cuactor/kernels/matmul/product.hpp>

namespace cuactor::detail {
namespace {

constexpr int tile = 32;
/// A block's threads cover this many rows of a tile at a time.
constexpr int band = block_threads / tile;

/// One wider than it needs to be, which spreads a column over the shared memory's banks.
template <class Real>
using Tile = Real[tile][tile + 1];

struct Tiling {
  OffsetCalculator<3> batches;
  MatrixLayout a;
  MatrixLayout b;
  MatrixLayout y;
  std::int64_t bias_stride;
  ActivationFunction activation;
  Blend blend;
  /// Whether y holds f32, where the inputs hold 16 bits.
  bool widens;
  std::int64_t tiles_across;
  std::int64_t tiles_per_matrix;
  std::int64_t tiles;
};

/// Loads the tile at (top, left) in the matrix's memory order, with zeros beyond its edges.
template <class Real, class T>
__device__ void load(Tile<Real>& to, const T* from, const MatrixLayout& matrix, std::int64_t top,
                     std::int64_t left) {
  const bool column_major = matrix.row_stride < matrix.column_stride;
  const int inner = threadIdx.x % tile;
  for (int outer = threadIdx.x / tile; outer < tile; outer += band) {
    const int row = column_major ? inner : outer;
    const int column = column_major ? outer : inner;
    const bool inside = top + row < matrix.rows && left + column < matrix.columns;
    to[row][column] = inside ? widen(from[((top + row) * matrix.row_stride) +
                                          ((left + column) * matrix.column_stride)])
                             : Real{0};
  }
}

/// `finish_sum` for element `offset` of y.
template <class T>
__device__ void finish_product(void* y, std::int64_t offset, SumOf<T> sum, const Tiling& tiling) {
  const auto result = [value = activate(tiling.activation, static_cast<RealOf<T>>(sum))](int) {
    return value;
  };
  if constexpr (sizeof(T) == sizeof(Half)) {
    if (tiling.widens) {
      store_results<1>(static_cast<float*>(y) + offset, tiling.blend, result);
      return;
    }
  }
  store_results<1>(static_cast<T*>(y) + offset, tiling.blend, result);
}

template <class T>
__global__ void multiply_tiles(void* y, const T* a, const T* b, const Bias<T>* bias,
                               const __grid_constant__ Tiling tiling) {
  // What holds the sum over one tile.
  using Real = std::conditional_t<Floating<T>, SumOf<T>, std::int32_t>;
  __shared__ Tile<Real> a_tile;
  __shared__ Tile<Real> b_tile;
  const int own_row = threadIdx.x / tile;
  const int own_column = threadIdx.x % tile;

  for (std::int64_t index = blockIdx.x; index < tiling.tiles; index += gridDim.x) {
    const auto at = tiling.batches.at(index / tiling.tiles_per_matrix);
    const std::int64_t top = index % tiling.tiles_per_matrix / tiling.tiles_across * tile;
    const std::int64_t left = index % tiling.tiles_across * tile;

    SumOf<T> sums[tile / band] = {};
    for (std::int64_t depth = 0; depth < tiling.a.columns; depth += tile) {
      load<Real>(a_tile, a + at[1], tiling.a, top, depth);
      load<Real>(b_tile, b + at[2], tiling.b, depth, left);
      __syncthreads();
#pragma unroll
      for (int part = 0; part < tile / band; ++part) {
        Real sum = 0;
#pragma unroll
        for (int step = 0; step < tile; ++step) {
          sum += a_tile[own_row + (part * band)][step] * b_tile[step][own_column];
        }
        sums[part] += sum;
      }
      __syncthreads();
    }

    const std::int64_t column = left + own_column;
#pragma unroll
    for (int part = 0; part < tile / band; ++part) {
      const std::int64_t row = top + own_row + (part * band);
      if (row < tiling.y.rows && column < tiling.y.columns) {
        const SumOf<T> shift = bias != nullptr ? widen(bias[column * tiling.bias_stride]) : 0;
        finish_product<T>(y,
                          at[0] + (row * tiling.y.row_stride) + (column * tiling.y.column_stride),
                          sums[part] + shift, tiling);
      }
    }
  }
}

}  // namespace

Result<void> multiply_on_cuda(DeviceStream& stream, const Product& product) {
  const MatrixLayout y = MatrixLayout::of(product.y);
  const OffsetCalculator<3> batches = product.batches();
  const std::int64_t across = (y.columns + tile - 1) / tile;
  const std::int64_t per_matrix = across * ((y.rows + tile - 1) / tile);
  const Tiling tiling{.batches = batches,
                      .a = MatrixLayout::of(product.a),
                      .b = MatrixLayout::of(product.b),
                      .y = y,
                      .bias_stride = product.bias.present ? product.bias.strides[0] : 0,
                      .activation = product.activation,
                      .blend = product.blend,
                      .widens = product.widens(),
                      .tiles_across = across,
                      .tiles_per_matrix = per_matrix,
                      .tiles = per_matrix * batches.count()};
  const unsigned blocks = blocks_for(tiling.tiles * block_threads);
  visit_floating_or_int8(product.a.dtype, [&]<class T>() {
    launch_kernel(stream, multiply_tiles<T>, {blocks}, product.y.data,
                  static_cast<const T*>(product.a.data), static_cast<const T*>(product.b.data),
                  static_cast<const Bias<T>*>(product.bias.present ? product.bias.data : nullptr),
                  tiling);
  });
  return check_launch("the matmul kernel");
}

}  // namespace cuactor::detail
