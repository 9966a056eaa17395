// Each weight is used by one warp alone, so it goes from global memory straight into the registers
// of the tensor cores. Those want a thread's elements of K in scattered pairs. But a sum may take K
// in any order, so a thread loads 16 neighbouring bytes, at the same place in a and in b.

#include <bit>
#include <cstdint>
#include <iterator>
#include <utility>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/kernels/common/cuda/cluster.cuh>
#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/common/cuda/tensor_cores.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/matmul/cuda/few_rows.hpp>

namespace cuactor::detail {
namespace {

struct FewRowsProblem {
  const void* a;
  const void* b;
  void* y;
  /// Null if there is none.
  const void* bias;
  std::int64_t a_stride;
  std::int64_t b_stride;
  std::int64_t y_row_stride;
  std::int64_t y_column_stride;
  std::int64_t bias_stride;
  int rows;
  int columns;
  int depth;
  FewRowsSplit split;
  /// Divides by the blocks of a cluster.
  Divisor cluster;
  /// The binary logarithm of a block's columns.
  int column_bits;
  float alpha;
  float beta;
  bool widens;
  ActivationFunction activation;
};

/// A thread's place. `threadIdx` is its lane, its warp along K, and its warp along N.
struct FewRowsThread {
  __device__ explicit FewRowsThread(const FewRowsProblem& problem) {
    const Divisor::Division block = problem.cluster.divide(blockIdx.x);
    first_column = static_cast<int>(block.quotient) << problem.column_bits;
    block_in_cluster = static_cast<int>(block.remainder);
    block_size = static_cast<int>(warp_threads * blockDim.y * blockDim.z);
    in_block =
        static_cast<int>((((threadIdx.z * blockDim.y) + threadIdx.y) * warp_threads) + threadIdx.x);
    cluster_size = problem.split.depth_blocks * block_size;
    in_cluster = (block_in_cluster * block_size) + in_block;
  }

  /// Four neighbouring lanes share a row of a, and a column of b.
  [[nodiscard]] __device__ static int line() { return static_cast<int>(threadIdx.x / 4); }
  [[nodiscard]] __device__ static int in_line() { return static_cast<int>(threadIdx.x % 4); }

  /// The block's.
  int first_column;
  int block_in_cluster;
  int block_size;
  int in_block;
  int cluster_size;
  int in_cluster;
};

template <class T>
__device__ void prefetch_weights(const FewRowsProblem& problem, const FewRowsThread& thread) {
  if (threadIdx.x != 0 || problem.split.prefetch_depth == 0) {
    return;
  }
  const int end = min(thread.first_column + problem.split.block_columns(), problem.columns);
#pragma unroll 1
  for (int column = thread.first_column + (thread.in_cluster / warp_threads); column < end;
       column += thread.cluster_size / warp_threads) {
    prefetch_packs(static_cast<const T*>(problem.b) + (column * problem.b_stride),
                   problem.split.prefetch_depth);
  }
}

/// Keeps the compiler from putting off the work for an address until after the wait for the kernel
/// before, when it would add to the time.
template <class T>
__device__ const T* computed_here(const T* address) {
  asm volatile("" : "+l"(address));
  return address;
}

/// One warp's sums over its part of K.
template <class T, int rows, int columns, int steps>
class WarpProduct {
 public:
  __device__ WarpProduct(const FewRowsProblem& problem, const FewRowsThread& thread)
      : problem_(&problem), stride_(problem.split.depth_blocks * blockDim.y * turn_depth) {
    const int part = (thread.block_in_cluster * blockDim.y) + threadIdx.y;
    const int start = (part * turn_depth) + offset_in_step();
    left_ = problem.depth - start;
    // Rows and columns past the end repeat the last, and their sums are dropped.
    const int first = thread.first_column + (threadIdx.z * columns) + FewRowsThread::line();
    static_for<column_groups>([&](int index) {
      const int column = min(first + (index * group), problem.columns - 1);
      b_[index] =
          computed_here(static_cast<const T*>(problem.b) + (column * problem.b_stride) + start);
    });
    static_for<row_groups>([&](int index) {
      const int row = min(row_in(index), problem.rows - 1);
      a_[index] =
          computed_here(static_cast<const T*>(problem.a) + (row * problem.a_stride) + start);
    });
  }

  __device__ void load_first_turn() {
    static_for<steps>([&](int step) { load(step); });
  }

  /// Each turn multiplies what the one before has loaded, so a whole turn's loads are in flight.
  __device__ void multiply() {
    // The left side is the same in all lanes.
#pragma unroll 1
    while (left_ + offset_in_step() > 0) {
      left_ -= stride_;
      static_for<column_groups>([&](int index) { b_[index] += stride_; });
      static_for<row_groups>([&](int index) { a_[index] += stride_; });
      static_for<steps>([&](int step) {
        accumulate(step);
        load(step);
      });
    }
  }

  /// Writes them as [warps along K, rows, the block's columns].
  __device__ void store(float* partial_sums) const {
    const int stride = problem_->split.sums_stride();
    float* to = partial_sums + (threadIdx.y * problem_->rows * stride) + (threadIdx.z * columns) +
                (2 * FewRowsThread::in_line());
    static_for<row_groups>([&](int index) {
      if (row_in(index) < problem_->rows) {
        static_for<column_groups>([&](int across) {
          const float4& sums = sums_[index / 2][across];
          *reinterpret_cast<float2*>(to + (row_in(index) * stride) + (across * group)) =
              index % 2 == 0 ? float2{sums.x, sums.y} : float2{sums.z, sums.w};
        });
      }
    });
  }

 private:
  static constexpr int group = WarpTile::group;
  static constexpr int row_groups = rows / group;
  static constexpr int column_groups = columns / group;
  /// One instruction takes two groups of rows.
  static constexpr int row_pairs = (row_groups + 1) / 2;
  static constexpr int turn_depth = steps * WarpTile::step_depth;

  __device__ static int row_in(int row_group) {
    return (row_group * group) + FewRowsThread::line();
  }

  __device__ static int offset_in_step() { return FewRowsThread::in_line() * full_width<T>; }

  __device__ void load(int step) {
    const int at = step * WarpTile::step_depth;
    const bool exists = at < left_;
    // Weights are marked as streaming, so that they do not push all else out of the caches.
    static_for<column_groups>([&](int index) {
      weights_[step][index] =
          exists ? __ldcs(reinterpret_cast<const uint4*>(b_[index] + at)) : uint4{};
    });
    static_for<row_groups>([&](int index) {
      inputs_[step][index] =
          exists ? __ldca(reinterpret_cast<const uint4*>(a_[index] + at)) : uint4{};
    });
  }

  __device__ void accumulate(int step) {
    static_for<row_pairs>([&](int pair) {
      const uint4& upper = inputs_[step][2 * pair];
      const uint4& lower = inputs_[step][(2 * pair) + 1];
      static_for<column_groups>([&](int index) {
        const uint4& weights = weights_[step][index];
        float4& sums = sums_[pair][index];
        multiply_matrices<T>(sums, {upper.x, lower.x, upper.y, lower.y}, {weights.x, weights.y});
        multiply_matrices<T>(sums, {upper.z, lower.z, upper.w, lower.w}, {weights.z, weights.w});
      });
    });
  }

  const FewRowsProblem* problem_;
  /// Along K, from one turn to the next, and from this lane's place to the end.
  int stride_;
  int left_;
  const T* a_[row_groups];
  const T* b_[column_groups];
  uint4 inputs_[steps][2 * row_pairs] = {};
  uint4 weights_[steps][column_groups];
  float4 sums_[row_pairs][column_groups] = {};
};

/// One of a block's elements of y. What is added to its sum is loaded when this is made, so that it
/// can arrive while the sum is computed.
template <class T>
class FewRowsOutput {
 public:
  __device__ FewRowsOutput(const FewRowsProblem& problem, const FewRowsThread& thread, int index) {
    const int row = index >> problem.column_bits;
    const int column = thread.first_column + index - (row << problem.column_bits);
    exists_ = row < problem.rows && column < problem.columns;
    offset_ = (row * problem.y_row_stride) + (column * problem.y_column_stride);
    if (exists_ && problem.bias != nullptr) {
      bias_ = static_cast<const T*>(problem.bias)[column * problem.bias_stride];
    }
    if (exists_ && problem.beta != 0 && problem.widens) {
      wide_old_ = static_cast<const float*>(problem.y)[offset_];
    }
    if (exists_ && problem.beta != 0 && !problem.widens) {
      old_ = static_cast<const T*>(problem.y)[offset_];
    }
  }

  __device__ void finish(const FewRowsProblem& problem, float sum) const {
    sum += widen(bias_);
    if (!problem.activation.is_identity()) {
      sum = activate(problem.activation, sum);
    }
    sum *= problem.alpha;
    if (problem.beta != 0) {
      sum += problem.beta * (problem.widens ? wide_old_ : widen(old_));
    }
    if (exists_ && problem.widens) {
      static_cast<float*>(problem.y)[offset_] = sum;
    } else if (exists_) {
      static_cast<T*>(problem.y)[offset_] = convert<T>(sum);
    }
  }

 private:
  std::int64_t offset_;
  bool exists_;
  T bias_{};
  T old_{};
  float wide_old_ = 0;
};

/// Where the first warp's sum for the block's element number `index` lies.
__device__ int partial_sum_offset(const FewRowsProblem& problem, int index) {
  const int padding = problem.split.sums_stride() - problem.split.block_columns();
  return index + ((index >> problem.column_bits) * padding);
}

__device__ float sum_over_warps(const FewRowsProblem& problem, const float* first) {
  const int stride = problem.rows * problem.split.sums_stride();
  float sum = 0;
#pragma unroll 4
  for (int warp = 0; warp < problem.split.depth_warps; ++warp) {
    sum += first[warp * stride];
  }
  return sum;
}

__device__ float sum_over_blocks(const FewRowsProblem& problem, const float* own) {
  float sum = 0;
#pragma unroll 4
  for (int block = 0; block < problem.split.depth_blocks; ++block) {
    sum += *in_block(own, block);
  }
  return sum;
}

template <class T, int rows, int columns, int steps>
__global__ void __launch_bounds__(WarpTile{rows, columns, steps}.most_warps() * warp_threads, 1)
    few_rows_product(const __grid_constant__ FewRowsProblem problem) {
  extern __shared__ __align__(8) float few_rows_sums[];
  const FewRowsThread thread(problem);
  WarpProduct<T, rows, columns, steps> product(problem, thread);
  prefetch_weights<T>(problem, thread);
  follow_earlier_kernels();

  product.load_first_turn();
  FewRowsOutput<T> next(problem, thread, thread.in_cluster);
  product.multiply();
  product.store(few_rows_sums);
  __syncthreads();

  const int count = problem.rows << problem.column_bits;
  const int blocks = problem.split.depth_blocks;
  if (blocks > 1) {
#pragma unroll 1
    for (int index = thread.in_block; index < count; index += thread.block_size) {
      float* first = few_rows_sums + partial_sum_offset(problem, index);
      *first = sum_over_warps(problem, first);
    }
    meet_cluster(blocks);
  }
#pragma unroll 1
  for (int index = thread.in_cluster; index < count; index += thread.cluster_size) {
    const FewRowsOutput<T> output = next;
    next = {problem, thread, index + thread.cluster_size};
    const float* first = few_rows_sums + partial_sum_offset(problem, index);
    output.finish(problem,
                  blocks > 1 ? sum_over_blocks(problem, first) : sum_over_warps(problem, first));
  }
  leave_cluster(blocks);
}

template <class T, std::size_t index = 0>
auto few_rows_kernel(const WarpTile& wanted) {
  constexpr WarpTile tile = warp_tiles[index];
  if constexpr (index + 1 < std::size(warp_tiles)) {
    if (wanted != tile) {
      return few_rows_kernel<T, index + 1>(wanted);
    }
  }
  return &few_rows_product<T, tile.rows, tile.columns, tile.steps>;
}

}  // namespace

Result<void> multiply_few_rows(DeviceStream& stream, const Product& product,
                               const FewRowsSplit& split) {
  const MatrixLayout a = MatrixLayout::of(product.a);
  const MatrixLayout y = MatrixLayout::of(product.y);
  const FewRowsProblem problem{
      .a = product.a.data,
      .b = product.b.data,
      .y = product.y.data,
      .bias = product.bias.present ? product.bias.data : nullptr,
      .a_stride = a.row_stride,
      .b_stride = MatrixLayout::of(product.b).column_stride,
      .y_row_stride = y.row_stride,
      .y_column_stride = y.column_stride,
      .bias_stride = product.bias.present ? product.bias.strides[0] : 0,
      .rows = static_cast<int>(y.rows),
      .columns = static_cast<int>(y.columns),
      .depth = static_cast<int>(a.columns),
      .split = split,
      .cluster = Divisor(split.depth_blocks),
      .column_bits = std::countr_zero(static_cast<unsigned>(split.block_columns())),
      .alpha = static_cast<float>(product.blend.alpha),
      .beta = static_cast<float>(product.blend.beta),
      .widens = product.widens(),
      .activation = product.activation};
  const auto cluster = static_cast<unsigned>(split.depth_blocks);
  launch_kernel(
      stream,
      product.a.dtype == DType::f16 ? few_rows_kernel<Half>(split.tile)
                                    : few_rows_kernel<BFloat16>(split.tile),
      {.blocks = static_cast<unsigned>(divide_up(y.columns, split.block_columns())) * cluster,
       .threads = dim3(warp_threads, split.depth_warps, split.column_warps),
       .shared_bytes = split.shared_bytes(y.rows),
       .early = true,
       .cluster = cluster},
      problem);
  return check_launch("the kernel for a product of few rows");
}

}  // namespace cuactor::detail
