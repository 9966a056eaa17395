// Each weight is used by one warp alone, so it goes from global memory straight into the registers
// of the tensor cores. Those want a thread's elements of K in scattered pairs. But a sum may take K
// in any order, so a thread loads 16 neighbouring bytes, at the same place in a and in b.
//
// A block takes one group of columns. `threadIdx.x` is a thread's lane, and `threadIdx.y` its warp.

#include <cstdint>
#include <iterator>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/activation/activate.hpp>
#include <cuactor/kernels/common/cuda/pack.cuh>
#include <cuactor/kernels/common/cuda/tensor_cores.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/matmul/cuda/few_rows.hpp>

namespace cuactor::detail {
namespace {

struct FewRowsProblem {
  [[nodiscard]] __device__ static int first_column() {
    return static_cast<int>(blockIdx.x) * WarpTile::group;
  }

  ActivationFunction activation;
  float alpha;
  float beta;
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
  int prefetch_depth;
  bool widens;
};

/// A prefetch is safe before the wait for the kernel before, even if that writes the weights.
template <class T>
__device__ void prefetch_weights(const FewRowsProblem& problem) {
  if (threadIdx.x != 0 || problem.prefetch_depth == 0) {
    return;
  }
  const int first = FewRowsProblem::first_column();
  const int end = min(first + WarpTile::group, problem.columns);
#pragma unroll 1
  for (int column = first + threadIdx.y; column < end; column += blockDim.y) {
    prefetch_packs(static_cast<const T*>(problem.b) + (column * problem.b_stride),
                   problem.prefetch_depth);
  }
}

/// Keeps the compiler from putting off the work for an offset until after the wait for the kernel
/// before, when it would add to the time.
__device__ std::int64_t computed_here(std::int64_t offset) {
  asm volatile("" : "+l"(offset));
  return offset;
}

/// One warp's sums over its part of K.
template <class T, int rows, int steps>
class WarpProduct {
 public:
  __device__ explicit WarpProduct(const FewRowsProblem& problem)
      : stride_(blockDim.y * turn_depth) {
    const int start = (threadIdx.y * turn_depth) + offset_in_step();
    left_ = problem.depth - start;
    // Rows and columns past the end repeat the last, and their sums are dropped.
    const int column = min(FewRowsProblem::first_column() + line(), problem.columns - 1);
    b_ = static_cast<const T*>(problem.b) + computed_here((column * problem.b_stride) + start);
    static_for<row_groups>([&](int index) {
      const int row = min((index * WarpTile::group) + line(), problem.rows - 1);
      a_[index] =
          static_cast<const T*>(problem.a) + computed_here((row * problem.a_stride) + start);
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
      b_ += stride_;
      static_for<row_groups>([&](int index) { a_[index] += stride_; });
      static_for<steps>([&](int step) {
        accumulate(step);
        load(step);
      });
    }
  }

  /// Writes them as [rows, the block's columns].
  __device__ void store(float* to) const {
    static_for<row_groups>([&](int index) {
      const float4& sums = sums_[index / 2];
      reinterpret_cast<float2*>(to)[(index * warp_threads) + threadIdx.x] =
          index % 2 == 0 ? float2{sums.x, sums.y} : float2{sums.z, sums.w};
    });
  }

 private:
  static constexpr int row_groups = rows / WarpTile::group;
  /// One instruction takes two groups of rows.
  static constexpr int row_pairs = (row_groups + 1) / 2;
  static constexpr int turn_depth = steps * WarpTile::step_depth;

  /// Four neighbouring lanes share a row of a, and a column of b.
  __device__ static int line() { return static_cast<int>(threadIdx.x / 4); }
  __device__ static int offset_in_step() {
    return static_cast<int>(threadIdx.x % 4) * full_width<T>;
  }

  /// `__ldca`, which clang lacks for vectors.
  __device__ static uint4 load_cached(const T* at) {
    uint4 vector;
    asm volatile("ld.global.ca.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(vector.x), "=r"(vector.y), "=r"(vector.z), "=r"(vector.w)
                 : "l"(at));
    return vector;
  }

  __device__ void load(int step) {
    const int at = step * WarpTile::step_depth;
    const bool exists = at < left_;
    // Weights are marked as streaming, so that they do not push all else out of the caches.
    weights_[step] = exists ? __ldcs(reinterpret_cast<const uint4*>(b_ + at)) : uint4{};
    static_for<row_groups>(
        [&](int index) { inputs_[step][index] = exists ? load_cached(a_[index] + at) : uint4{}; });
  }

  __device__ void accumulate(int step) {
    const uint4& weights = weights_[step];
    static_for<row_pairs>([&](int pair) {
      const uint4& upper = inputs_[step][2 * pair];
      const uint4& lower = inputs_[step][(2 * pair) + 1];
      float4& sums = sums_[pair];
      multiply_matrices<T>(sums, {upper.x, lower.x, upper.y, lower.y}, {weights.x, weights.y});
      multiply_matrices<T>(sums, {upper.z, lower.z, upper.w, lower.w}, {weights.z, weights.w});
    });
  }

  /// Along K, from one turn to the next, and from this lane's place to the end.
  int stride_;
  int left_;
  const T* a_[row_groups];
  const T* b_;
  uint4 inputs_[steps][2 * row_pairs] = {};
  uint4 weights_[steps];
  float4 sums_[row_pairs] = {};
};

/// The element of y that a thread finishes, if any.
template <class T>
class FewRowsOutput {
 public:
  __device__ explicit FewRowsOutput(const FewRowsProblem& problem) {
    const int row = index() / WarpTile::group;
    const int column = FewRowsProblem::first_column() + (index() % WarpTile::group);
    exists_ = row < problem.rows && column < problem.columns;
    offset_ = computed_here((row * problem.y_row_stride) + (column * problem.y_column_stride));
    bias_offset_ = computed_here(column * problem.bias_stride);
  }

  /// Among the block's [rows, columns].
  __device__ static int index() {
    return static_cast<int>((threadIdx.y * warp_threads) + threadIdx.x);
  }
  [[nodiscard]] __device__ bool exists() const { return exists_; }

  /// Loads what is added to the sum, so that it can arrive while the sum is computed.
  __device__ void load_addends(const FewRowsProblem& problem) {
    if (exists_ && problem.bias != nullptr) {
      bias_ = static_cast<const T*>(problem.bias)[bias_offset_];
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
    if (problem.widens) {
      static_cast<float*>(problem.y)[offset_] = sum;
    } else {
      static_cast<T*>(problem.y)[offset_] = convert<T>(sum);
    }
  }

 private:
  std::int64_t offset_;
  std::int64_t bias_offset_;
  bool exists_;
  T bias_{};
  T old_{};
  float wide_old_ = 0;
};

template <class T, int rows, int steps>
__global__ void __launch_bounds__(WarpTile{rows, steps}.most_warps() * warp_threads, 1)
    few_rows_product(const __grid_constant__ FewRowsProblem problem) {
  constexpr int most_warps = WarpTile{rows, steps}.most_warps();
  __shared__ __align__(8) float warp_sums[most_warps][rows * WarpTile::group];
  WarpProduct<T, rows, steps> product(problem);
  FewRowsOutput<T> output(problem);
  prefetch_weights<T>(problem);
  follow_earlier_kernels();

  product.load_first_turn();
  output.load_addends(problem);
  product.multiply();
  product.store(warp_sums[threadIdx.y]);
  __syncthreads();

  if (output.exists()) {
    float sum = 0;
    static_for<most_warps>([&](int warp) {
      sum += warp < static_cast<int>(blockDim.y) ? warp_sums[warp][FewRowsOutput<T>::index()] : 0;
    });
    output.finish(problem, sum);
  }
}

template <class T, std::size_t index = 0>
auto few_rows_kernel(const WarpTile& wanted) {
  constexpr WarpTile tile = warp_tiles[index];
  if constexpr (index + 1 < std::size(warp_tiles)) {
    if (wanted != tile) {
      return few_rows_kernel<T, index + 1>(wanted);
    }
  }
  return &few_rows_product<T, tile.rows, tile.steps>;
}

}  // namespace

Result<void> multiply_few_rows(DeviceStream& stream, const Product& product,
                               const FewRowsSplit& split) {
  const MatrixLayout a = MatrixLayout::of(product.a);
  const MatrixLayout y = MatrixLayout::of(product.y);
  const FewRowsProblem problem{.activation = product.activation,
                               .alpha = static_cast<float>(product.blend.alpha),
                               .beta = static_cast<float>(product.blend.beta),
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
                               .prefetch_depth = split.prefetch_depth,
                               .widens = product.widens()};
  launch_kernel(stream,
                product.a.dtype == DType::f16 ? few_rows_kernel<Half>(split.tile)
                                              : few_rows_kernel<BFloat16>(split.tile),
                {.blocks = static_cast<unsigned>(divide_up(y.columns, WarpTile::group)),
                 .threads = dim3(warp_threads, split.warps),
                 .early = true},
                problem);
  return check_launch("the kernel for a product of few rows");
}

}  // namespace cuactor::detail
