// The forward pass of a group or instance norm that keeps x in shared memory. See staging.hpp.

#include <cuda_pipeline_primitives.h>

#include <cuactor/device/cuda/check.hpp>
#include <cuactor/kernels/common/cuda/cluster.cuh>
#include <cuactor/kernels/common/cuda/thread_group.cuh>
#include <cuactor/kernels/norm/cuda/operands.cuh>

namespace cuactor::detail {
namespace {

/// The calling thread's packs of a tile: one column of every `lines()`th row of its block's part.
template <class T>
class StagedShare {
 public:
  using Real = Accumulator<T>;
  using Widened = typename Pack<T>::Widened;
  static constexpr int width = full_width<T>;

  __device__ StagedShare(const NormProblem& problem, const Staging& staging) : staging_(staging) {
    const int thread = static_cast<int>(threadIdx.x);
    const int block = static_cast<int>(blockIdx.x);
    const int tile = block / staging.parts;
    part = block % staging.parts;
    sample = tile / staging.tiles;
    first_group = (tile % staging.tiles) * staging.sets;
    line_ = thread / staging.row_packs;
    column = (thread % staging.row_packs) * width;
    first_row_ = (part * staging.part_rows) + line_;
    end_row_ = line_ < staging.lines() ? std::min(staging.rows, (part + 1) * staging.part_rows) : 0;
    start_ = (sample * problem.channels() * problem.positions) + column +
             (first_group * problem.depth * (staging.across ? 1 : problem.positions));
  }

  /// Calls `function(row, offset in x, the pack's place in shared memory)`. No other thread touches
  /// that place.
  template <class Function>
  __device__ __forceinline__ void for_each_row(const Function& function) const {
    extern __shared__ uint4 staged[];
    auto* place = reinterpret_cast<Pack<T>*>(staged) + threadIdx.x;
    const int lines = staging_.lines();
#pragma unroll 2
    for (int row = first_row_; row < end_row_; row += lines, place += staging_threads) {
      function(row, start_ + (row * staging_.row_distance), *place);
    }
  }

  /// Gives thread number `set` that set's total of `term(component, x)`, with the same bits in
  /// every part. The whole cluster must call it. `totals` is shared, and not used again.
  template <class Term>
  __device__ __forceinline__ double total(Real* by_channel, double* totals,
                                          const Term& term) const {
    Widened sums{};
    for_each_row([&](int /*row*/, std::int64_t /*offset*/, const Pack<T>& pack) {
      const Widened x = Pack<T>(pack).widened();
      static_for<width>([&](int component) { sums[component] += term(component, x[component]); });
    });
    const int lines = staging_.lines();
    if (line_ < lines) {
      static_for<width>([&](int component) {
        by_channel[((column + component) * lines) + line_] = sums[component];
      });
    }
    __syncthreads();

    constexpr int warp_size = warp_threads;
    const int thread = static_cast<int>(threadIdx.x);
    const int count = staging_.row_packs * width / staging_.sets * lines;
    for (int set = thread / warp_size; set < staging_.sets; set += staging_threads / warp_size) {
      double sum = 0;
      for (int index = thread % warp_size; index < count; index += warp_size) {
        sum += by_channel[(set * count) + index];
      }
      for (int bit = 1; bit < warp_size; bit *= 2) {
        sum += __shfl_xor_sync(~0U, sum, bit);
      }
      if (thread % warp_size == 0) {
        totals[set] = sum;
      }
    }
    meet_cluster(staging_.parts);
    double sum = 0;
    for (int block = 0; thread < staging_.sets && block < staging_.parts; ++block) {
      sum += *in_block(totals + thread, block);
    }
    return sum;
  }

  int part;
  std::int64_t sample;
  std::int64_t first_group;
  /// Of the first component, in the tile's rows.
  int column;

 private:
  const Staging& staging_;
  int line_;
  int first_row_;
  int end_row_;
  std::int64_t start_;
};

template <class T>
__global__ void __launch_bounds__(staging_threads, 3)
    normalise_staged(const __grid_constant__ NormOperands<T> operands,
                     const __grid_constant__ Staging staging) {
  using Real = Accumulator<T>;
  constexpr int width = full_width<T>;
  __shared__ Real by_channel[staging_threads * width];
  __shared__ double totals[2][most_staged_sets];
  __shared__ SetFigures<Real> figures[most_staged_sets];
  const NormProblem& problem = operands.problem;
  const StagedShare<T> share(problem, staging);
  const std::int64_t first_channel = share.first_group * problem.depth;
  int sets[width];
  static_for<width>([&](int component) {
    sets[component] =
        staging.across ? (share.column + component) / static_cast<int>(problem.depth) : 0;
  });

  follow_earlier_kernels();
  share.for_each_row([&](int /*row*/, std::int64_t offset, Pack<T>& pack) {
    __pipeline_memcpy_async(&pack, operands.tensor(NormSlot::x) + offset, vector_bytes);
  });
  __pipeline_commit();
  // The first threads lead one set each. Its figures become known one after the other.
  const bool leads = static_cast<int>(threadIdx.x) < staging.sets;
  const std::int64_t group = share.first_group + threadIdx.x;
  SetFigures<Real> led{leads ? operands.pivot(share.sample, group) : 0, 0, 0};
  typename Pack<T>::Widened centre, level;
  const auto publish = [&] {
    if (leads) {
      figures[threadIdx.x] = led;
    }
    __syncthreads();
    static_for<width>([&](int component) {
      centre[component] = figures[sets[component]].centre;
      level[component] = figures[sets[component]].level;
    });
  };
  publish();
  __pipeline_wait_prior(0);

  const auto size = static_cast<double>(problem.set_size());
  const double pivot = led.centre;
  const double remainder = share.total(by_channel, totals[0], [&](int component, Real x) {
    return x - centre[component];
  }) / size;
  led.centre = static_cast<Real>(pivot + remainder);
  led.level = static_cast<Real>((pivot - led.centre) + remainder);
  publish();

  const double squares = share.total(by_channel, totals[1], [&](int component, Real x) {
    const Real distance = (x - centre[component]) - level[component];
    return distance * distance;
  });
  led.slope = operands.inverse_deviation(static_cast<Real>(squares / size));
  if (leads && share.part == 0) {
    operands.save(problem.set_of(share.sample, group), led.centre, led.slope);
  }
  publish();

  typename Pack<T>::Widened gain, shift;
  const auto weigh = [&](int component, std::int64_t channel) {
    gain[component] = figures[sets[component]].slope * operands.scale(channel);
    shift[component] = operands.bias(channel) - (level[component] * gain[component]);
  };
  if (staging.across) {
    static_for<width>(
        [&](int component) { weigh(component, first_channel + share.column + component); });
  }
  const int channel_rows = static_cast<int>(problem.positions / width);
  share.for_each_row([&](int row, std::int64_t offset, const Pack<T>& pack) {
    if (!staging.across) {
      weigh(0, first_channel + (row / channel_rows));
      gain.fill(gain[0]);
      shift.fill(shift[0]);
    }
    auto y = Pack<T>(pack).widened();
    static_for<width>([&](int component) {
      y[component] = ((y[component] - centre[component]) * gain[component]) + shift[component];
    });
    Pack<T>::store(operands.tensor(NormSlot::y) + offset, y);
  });
  leave_cluster(staging.parts);
}

}  // namespace

Result<void> prepare_staged_norm(DType dtype) {
  return visit_floating(dtype, [&]<class T>() {
    return check(
        cudaFuncSetAttribute(normalise_staged<T>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             most_staged_bytes),
        "cudaFuncSetAttribute");
  });
}

void launch_staged_norm(DeviceStream& stream, DType dtype, const NormPasses& passes,
                        const NormAddresses& addresses) {
  const Staging& staging = *passes.staging;
  const Grid grid{
      .blocks = static_cast<unsigned>(passes.problem.samples * staging.tiles * staging.parts),
      .threads = staging_threads,
      .shared_bytes = staging.shared_bytes,
      .early = true,
      .cluster = static_cast<unsigned>(staging.parts)};
  visit_floating(dtype, [&]<class T>() {
    launch_kernel(stream, normalise_staged<T>, grid,
                  {passes.problem, passes.group_distance, addresses}, staging);
  });
}

}  // namespace cuactor::detail
