// The forward pass of a layer or RMS norm whose rows fit in a thread group's registers. Models run
// it often, on tensors that are still in the cache, so instructions and latency set its time. Hence
// a thread makes all its loads at once, those of scale and bias too, and the kernel has an instance
// for each number of packs that a thread holds.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include <cuactor/base/knob.hpp>
#include <cuactor/kernels/common/cuda/register_tile.cuh>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/norm/cuda/passes.hpp>

namespace cuactor::detail {
namespace {

/// Null for a tensor that is left out.
template <class T>
struct NormRows {
  using Real = Accumulator<T>;

  const T* x;
  const T* residual;
  const T* scale;
  const T* bias;
  T* sum;
  T* y;
  Real* mean;
  Real* inverse_deviation;
  std::int64_t rows;
  int length;
  /// 2 to the power of this many threads share a row.
  int group_bits;
  Real inverse_length;
  Real epsilon;
  bool centred;
};

template <class T, int turns>
__global__ void __launch_bounds__(most_register_tile_threads)
    normalise_rows(const __grid_constant__ NormRows<T> norm) {
  using Real = Accumulator<T>;
  using Tile = RegisterTile<T, turns>;
  const int group_size = 1 << norm.group_bits;
  const int member = static_cast<int>(threadIdx.x) & (group_size - 1);
  // Thread groups left over take part in the barriers, and hold nothing.
  const bool working = grid_index() >> norm.group_bits < norm.rows;
  const std::int64_t row = working ? grid_index() >> norm.group_bits : 0;
  const std::int64_t start = row * norm.length;
  Tile x(member, group_size, working ? norm.length : 0);
  follow_earlier_kernels();

  auto packs = x.fetch(norm.x + start);
  // Sums are taken of the distances from the row's first input, so a large mean costs no digits.
  const T first = norm.x[start];
  typename Tile::Packs scales, biases;
  if (norm.scale != nullptr) {
    scales = x.fetch(norm.scale);
  }
  if (norm.bias != nullptr) {
    biases = x.fetch(norm.bias);
  }
  Real pivot = 0;
  if (norm.residual == nullptr) {
    pivot = widen(first);
  } else {
    const auto terms = x.fetch(norm.residual + start);
    pivot = widen(convert<T>(widen(first) + widen(norm.residual[start])));
    static_for<turns>([&](int turn) { packs[turn] = packs[turn] + terms[turn]; });
    if (norm.sum != nullptr) {
      // The sum may overwrite the pivot.
      if (group_size > static_cast<int>(warp_threads)) {
        __syncthreads();
      } else {
        __syncwarp();
      }
      x.store(norm.sum + start, packs);
    }
  }
  x.take(packs);

  Real level = 0;
  if (norm.centred) {
    x.for_each([&](Real& value) { level += value -= pivot; });
    level = x.reduce(level, Sum{}) * norm.inverse_length;
  }
  Real squares = 0;
  x.for_each([&](Real& value) {
    value -= level;
    squares += value * value;
  });
  const Real inverse = rsqrt((x.reduce(squares, Sum{}) * norm.inverse_length) + norm.epsilon);

  x.for_each([&](Real& value) { value *= inverse; });
  if (norm.scale != nullptr && norm.bias != nullptr) {
    x.combine(scales, biases,
              [](Real value, Real scale, Real bias) { return (value * scale) + bias; });
  } else if (norm.scale != nullptr) {
    x.combine(scales, [](Real value, Real scale) { return value * scale; });
  } else if (norm.bias != nullptr) {
    x.combine(biases, Sum{});
  }
  x.store(norm.y + start);
  if (working && member == 0 && norm.mean != nullptr) {
    norm.mean[row] = norm.centred ? pivot + level : 0;
  }
  if (working && member == 0 && norm.inverse_deviation != nullptr) {
    norm.inverse_deviation[row] = inverse;
  }
}

/// Where there are threads to spare, each takes fewer packs, which shortens the latency.
unsigned threads_for_norm_row(std::int64_t rows, std::int64_t packs) {
  const std::int64_t threads_to_spare = 1 << knob("LN_SPARE", 16);
  for (const std::int64_t turns : {1, 2}) {
    const unsigned threads = threads_for_tile(packs, turns);
    if (threads != 0 && rows <= threads_to_spare / threads) {
      return threads;
    }
  }
  const unsigned threads = threads_for_tile(packs, knob("LN_TURNS", 4));
  return threads != 0 ? threads : threads_for_tile(packs);
}

}  // namespace

void launch_norm_rows(DeviceStream& stream, DType dtype, const NormProblem& problem,
                      const NormAddresses& addresses) {
  visit_floating(dtype, [&]<class T>() {
    using Real = Accumulator<T>;
    const auto tensor = [&](std::size_t slot) { return static_cast<T*>(addresses.tensors[slot]); };
    const std::int64_t packs = problem.depth / full_width<T>;
    const unsigned group_size = threads_for_norm_row(problem.samples, packs);
    const NormRows<T> norm{
        .x = tensor(NormSlot::x),
        .residual = tensor(NormSlot::residual),
        .scale = tensor(NormSlot::scale),
        .bias = tensor(NormSlot::bias),
        .sum = tensor(NormSlot::sum),
        .y = tensor(NormSlot::y),
        .mean = static_cast<Real*>(addresses.tensors[NormSlot::mean]),
        .inverse_deviation = static_cast<Real*>(addresses.tensors[NormSlot::inverse_deviation]),
        .rows = problem.samples,
        .length = static_cast<int>(problem.depth),
        .group_bits = std::countr_zero(group_size),
        .inverse_length = 1 / static_cast<Real>(problem.depth),
        .epsilon = static_cast<Real>(problem.epsilon),
        .centred = problem.centred};
    constexpr std::array kernels{normalise_rows<T, 1>, normalise_rows<T, 2>, normalise_rows<T, 3>,
                                 normalise_rows<T, 4>};
    static_assert(kernels.size() == most_held_packs);
    const unsigned threads = std::max(group_size, static_cast<unsigned>(knob("LN_BLOCK", 128)));
    launch_kernel(stream, kernels[static_cast<std::size_t>(divide_up(packs, group_size) - 1)],
                  {.blocks = static_cast<unsigned>(divide_up(norm.rows, threads / group_size)),
                   .threads = threads,
                   .early = true},
                  norm);
  });
}

}  // namespace cuactor::detail
