#pragma once

// Tiles of 64 rows in shared memory, and their products on tensor cores. A block has four warps,
// and each warp computes 16 rows of a product.

#include <array>
#include <cstdint>

#include <cuactor/kernels/attention/cuda/split_tf32.cuh>
#include <cuactor/kernels/attention/problem.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/cuda/grid.cuh>
#include <cuactor/kernels/common/cuda/tensor_cores.cuh>

namespace cuactor::detail::attention::flash {

/// Code for an older device holds empty kernels, which are never launched.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool has_tensor_core_code = false;
#else
inline constexpr bool has_tensor_core_code = true;
#endif

inline constexpr int threads = 128;
inline constexpr int tile_rows = 64;
/// The side of the matrices that the instructions take, and so a warp's rows.
inline constexpr int step_size = 16;
/// Rows divide into pieces of this many elements.
inline constexpr int piece = 8;

template <class T>
inline constexpr bool is_f32 = std::is_same_v<T, float>;

/// A `Span` in 32 bits, for inner loops.
using Range = BasicSpan<int>;

__device__ inline int thread() {
  return static_cast<int>(threadIdx.x);
}
__device__ inline int lane() {
  return static_cast<int>(threadIdx.x % 32);
}
__device__ inline int first_row_of_warp() {
  return static_cast<int>(threadIdx.x / 32) * step_size;
}

/// A thread has elements of two rows of a product, `half` 0 and 1, which it shares with three
/// neighbouring threads. Of every eight columns it has two, from `own_column` on.
__device__ inline int own_row(int half) {
  return first_row_of_warp() + (lane() / 4) + (8 * half);
}
__device__ inline int own_column() {
  return lane() % 4 * 2;
}

/// Combines the values of the four threads that share a row, and gives each the result.
template <class Combine>
__device__ float across_quad(float value, const Combine& combine) {
  value = combine(value, __shfl_xor_sync(~0U, value, 1));
  return combine(value, __shfl_xor_sync(~0U, value, 2));
}

/// Two values as `T`, the first in the low bits.
template <class T>
__device__ unsigned packed_pair(float low, float high) {
  if constexpr (std::is_same_v<T, Half>) {
    const __half2_raw pair = __floats2half2_rn(low, high);
    return pair.x | (unsigned{pair.y} << 16U);
  } else {
    const __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
    return pair.x | (unsigned{pair.y} << 16U);
  }
}

/// A thread's part of its warp's rows of a product. Columns are counted from `own_column`, and so
/// are 0, 1, 8, 9, 16 and so on.
template <int width>
struct Fragment {
  float4 blocks[width / 8];

  __device__ float& operator()(int half, int column) {
    float4& block = blocks[column / 8];
    if (half == 0) {
      return column % 2 == 0 ? block.x : block.y;
    }
    return column % 2 == 0 ? block.z : block.w;
  }

  /// Calls `function(half, column, value)`.
  template <class Function>
  __device__ void for_each(const Function& function) {
    static_for<width / 8>([&](int block) {
      function(0, 8 * block, blocks[block].x);
      function(0, (8 * block) + 1, blocks[block].y);
      function(1, 8 * block, blocks[block].z);
      function(1, (8 * block) + 1, blocks[block].w);
    });
  }

  /// Writes the thread's part of one row, as far as it is within `columns`.
  __device__ void store_row(int half, float* row, int columns) {
    static_for<width / piece>([&](int block) {
      if (const int column = block * piece; column < columns) {
        *reinterpret_cast<float2*>(row + own_column() + column) = {(*this)(half, column),
                                                                   (*this)(half, column + 1)};
      }
    });
  }

  /// Sixteen columns, rounded to `T`, as the left operand of another product.
  template <class T>
  [[nodiscard]] __device__ uint4 operand(int step) const {
    const float4& left = blocks[2 * step];
    const float4& right = blocks[(2 * step) + 1];
    return {packed_pair<T>(left.x, left.y), packed_pair<T>(left.z, left.w),
            packed_pair<T>(right.x, right.y), packed_pair<T>(right.z, right.w)};
  }
};

using Scores = Fragment<tile_rows>;

/// The block's dynamic shared memory.
template <class Room>
__device__ Room& shared_room() {
  extern __shared__ __align__(128) uint4 flash_room[];
  return *reinterpret_cast<Room*>(flash_room);
}

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// The order in which a square, 16 rows of 32 bytes, gives its four quarters.
enum class Order : std::uint8_t { down_first, across_first };

/// Loads the square at `corner`, whose rows are `pitch` elements apart, for the whole warp.
template <Order order, bool transposes_each, class T>
__device__ uint4 load_square(const T* corner, int pitch) {
  const int second = lane() / 8 % 2;
  const int third = lane() / 16;
  const int row = (lane() % 8) + (8 * (order == Order::down_first ? second : third));
  const int column = full_width<T> * (order == Order::down_first ? third : second);
  const unsigned address = shared_address(corner + (row * pitch) + column);
  if constexpr (transposes_each) {
    uint4 to;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w)
                 : "r"(address));
    return to;
  } else {
    return load_matrices(address);
  }
}

/// In its members, `row_at(index, column)` gives the address of an element of the tensor.
template <class T, int width>
class alignas(16) Tile {
 public:
  /// The columns of a square.
  static constexpr int depth = 2 * full_width<T>;
  static constexpr int steps = width / depth;

  /// Starts to copy the rows from `first` on. Those outside `live` become zeros, and so does the
  /// width past `columns`.
  template <class RowAt>
  __device__ void start_loading(int first, Range live, int columns, const RowAt& row_at) {
    const int column = thread() % vectors * full_width<T>;
    // As an unsigned number, a row before `live` is past its end too, so one comparison serves.
    const auto count = static_cast<unsigned>(column < columns ? live.size() : 0);
#pragma unroll 4
    for (int pass = 0; pass < tile_rows * vectors / threads; ++pass) {
      const int row = (thread() / vectors) + (pass * (threads / vectors));
      start_copy<16>(shared_address(&rows_[row][column]), row_at(first + row, column),
                     static_cast<unsigned>(first + row - live.begin) < count);
    }
  }

  /// A square of the warp's rows, as the left operand of a product.
  [[nodiscard]] __device__ uint4 operand(int step) const {
    return load_square<Order::down_first, false>(&rows_[first_row_of_warp()][step * depth], pitch);
  }

  /// The products of this tile's rows with those that `left(n, step)` gives, for `count` sets of
  /// rows. The steps must be unrolled if `left` reads registers. Otherwise a loop compiles faster.
  template <int count, int unrolled = steps, class Left>
  [[nodiscard]] __device__ std::array<Scores, count> dots(const Left& left) const {
    Sums sums[count][tile_rows / 8]{};
#pragma unroll unrolled
    for (int step = 0; step < steps; ++step) {
      uint4 a[count];
      static_for<count>([&](int n) { a[n] = left(n, step); });
      static_for<tile_rows / step_size>([&](int square) {
        const uint4 b = load_square<Order::across_first, false>(
            &rows_[square * step_size][step * depth], pitch);
        static_for<count>([&](int n) {
          multiply(sums[n][2 * square], a[n], {b.x, b.y});
          multiply(sums[n][(2 * square) + 1], a[n], {b.z, b.w});
        });
      });
    }
    std::array<Scores, count> products;
    static_for<count>([&](int n) {
      static_for<tile_rows / 8>([&](int block) {
        if constexpr (is_f32<T>) {
          products[n].blocks[block] = sums[n][block].joined();
        } else {
          products[n].blocks[block] = sums[n][block];
        }
      });
    });
    return products;
  }
  /// The same for the warp's rows of `count` other tiles.
  template <int count = 1>
  [[nodiscard]] __device__ std::array<Scores, count> dots_with(const Tile* left) const {
    return dots<count, (steps > 4 || is_f32<T> ? 2 : steps)>(
        [&](int n, int step) { return left[n].operand(step); });
  }

  /// Adds `weights[n]` times this tile to `sums_of(n)`, for each n.
  template <std::size_t count, class SumsOf>
  __device__ void add_weighted(const SumsOf& sums_of,
                               const std::array<Scores, count>& weights) const {
    if constexpr (is_f32<T>) {
      static_for<count>([&](int n) { add_split(sums_of(n), weights[n]); });
    } else {
      static_for<tile_rows / step_size>([&](int step) {
        uint4 a[count];
        static_for<count>([&](int n) { a[n] = weights[n].template operand<T>(step); });
        static_for<steps>([&](int square) {
          const uint4 b = load_square<Order::down_first, true>(
              &rows_[step * step_size][square * step_size], pitch);
          static_for<count>([&](int n) {
            multiply_matrices<T>(sums_of(n).blocks[2 * square], a[n], {b.x, b.y});
            multiply_matrices<T>(sums_of(n).blocks[(2 * square) + 1], a[n], {b.z, b.w});
          });
        });
      });
    }
  }
  __device__ void add_weighted(Fragment<width>& sums, const Scores& weights) const {
    add_weighted([&](int /*n*/) -> Fragment<width>& { return sums; }, std::array{weights});
  }

  /// Writes a product of f16 or bf16 to the tensor's rows from `first` on that come before `end`.
  /// It goes through the warp's rows of this tile, so that each thread stores 16 bytes.
  template <class RowAt>
  __device__ void store(Fragment<width>& values, int first, int end, int columns,
                        const RowAt& row_at)
    requires(!is_f32<T>)
  {
    __syncwarp();
    values.for_each([&](int half, int column, float value) {
      if (column % 2 == 0) {
        *reinterpret_cast<unsigned*>(&rows_[own_row(half)][own_column() + column]) =
            packed_pair<T>(value, values(half, column + 1));
      }
    });
    __syncwarp();
    const int column = lane() % vectors * full_width<T>;
#pragma unroll 4
    for (int pass = 0; pass < step_size * vectors / 32; ++pass) {
      const int row = first_row_of_warp() + (lane() / vectors) + (pass * (32 / vectors));
      if (first + row < end && column < columns) {
        *reinterpret_cast<uint4*>(row_at(first + row, column)) =
            *reinterpret_cast<const uint4*>(&rows_[row][column]);
      }
    }
  }

  /// The same for f32, of which a thread has enough to store them itself.
  template <class RowAt>
  __device__ void store(Fragment<width>& values, int first, int end, int columns,
                        const RowAt& row_at) const
    requires is_f32<T>
  {
    static_for<2>([&](int half) {
      if (const int row = first + own_row(half); row < end) {
        values.store_row(half, row_at(row, 0), columns);
      }
    });
  }

 private:
  static constexpr int vectors = width / full_width<T>;
  /// The spare vector staggers the rows over the memory banks.
  static constexpr int pitch = width + full_width<T>;

  using Sums = std::conditional_t<is_f32<T>, SplitSums, float4>;

  __device__ static void multiply(Sums& sums, const uint4& a, const uint2& b) {
    if constexpr (is_f32<T>) {
      multiply_split(sums, {{split(a.x), split(a.y), split(a.z), split(a.w)}}, split(b.x),
                     split(b.y));
    } else {
      multiply_matrices<T>(sums, a, b);
    }
  }

  __device__ void add_split(Fragment<width>& sums, const Scores& weights) const {
    // The instruction wants columns t and t + 4 of a thread that has 2t and 2t + 1. The order of a
    // sum's terms is free, so we give it those, and the matching rows of this tile.
    SplitOperand a[tile_rows / 8];
    static_for<tile_rows / 8>([&](int step) {
      const float4& block = weights.blocks[step];
      a[step] = {{split(block.x), split(block.z), split(block.y), split(block.w)}};
    });
    static_for<width / 8>([&](int block) {
      // Tensor cores round sums toward zero, which would add up over a long sequence.
      SplitSums of_tile{};
      static_for<tile_rows / 8>([&](int step) {
        const T* b = &rows_[(8 * step) + own_column()][(8 * block) + (lane() / 4)];
        multiply_split(of_tile, a[step], split(b[0]), split(b[pitch]));
      });
      const float4 part = of_tile.joined();
      float4& sum = sums.blocks[block];
      sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
    });
  }

  T rows_[tile_rows][pitch];
};

/// Double buffering: calls `compute(first, stage)` for each tile of `range`, while the copies that
/// `fetch(first, stage)` has started for the next are under way. Copies that were started before
/// have arrived at the first `compute`, and at the end. In `settle(stage)`, a thread can change
/// what it has copied itself.
template <class Fetch, class Settle, class Compute>
__device__ void for_each_tile(Range range, const Fetch& fetch, const Settle& settle,
                              const Compute& compute) {
  int stage = 1;
#pragma unroll 1
  for (int first = range.begin - tile_rows; first < range.end; first += tile_rows) {
    if (first >= range.begin) {
      await_copy_groups<0>();
      settle(stage);
      // This also tells that every warp is done with the other stage.
      __syncthreads();
    }
    if (first + tile_rows < range.end) {
      fetch(first + tile_rows, 1 - stage);
    }
    end_copy_group();
    if (first >= range.begin) {
      compute(first, stage);
    }
    stage = 1 - stage;
  }
  if (range.begin >= range.end) {
    end_copy_group();
    await_copy_groups<0>();
    __syncthreads();
  }
}

}  // namespace cuactor::detail::attention::flash
