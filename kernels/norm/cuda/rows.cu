// The forward pass of a layer or RMS norm whose rows fit in a thread group's registers. Models run
// it often, on tensors that are still in the cache, so instructions and latency set its time. Hence
// the kernel has an instance for each number of packs that a thread holds.

#include <algorithm>
#include <bit>
#include <cstdint>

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

/// Scales and shifts the pack that starts `at` elements into a row.
template <class T>
__device__ __forceinline__ void apply_affine(const NormRows<T>& norm, unsigned at,
                                             typename Pack<T>::Widened& values) {
  const auto load = [&](const T* row) { return Pack<T>::load(row + at).widened(); };
  if (norm.scale != nullptr && norm.bias != nullptr) {
    const auto scales = load(norm.scale);
    const auto biases = load(norm.bias);
    static_for<full_width<T>>([&](int component) {
      values[component] = (values[component] * scales[component]) + biases[component];
    });
  } else if (norm.scale != nullptr) {
    const auto scales = load(norm.scale);
    static_for<full_width<T>>([&](int component) { values[component] *= scales[component]; });
  } else if (norm.bias != nullptr) {
    const auto biases = load(norm.bias);
    static_for<full_width<T>>([&](int component) { values[component] += biases[component]; });
  }
}

/// When a thread loads its share of scale and bias.
enum class AffineLoads : std::uint8_t {
  with_x,  ///< It waits for memory only once.
  last,    ///< It takes fewer registers, so more rows are on their way from memory.
};

template <class T, int turns, AffineLoads when>
__global__ void __launch_bounds__(most_register_tile_threads, when == AffineLoads::last ? 2 : 0)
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
  if (when == AffineLoads::with_x && norm.scale != nullptr) {
    scales = x.fetch(norm.scale);
  }
  if (when == AffineLoads::with_x && norm.bias != nullptr) {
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
  if (working && member == 0 && norm.mean != nullptr) {
    norm.mean[row] = norm.centred ? pivot + level : 0;
  }
  if (working && member == 0 && norm.inverse_deviation != nullptr) {
    norm.inverse_deviation[row] = inverse;
  }

  x.for_each([&](Real& value) { value *= inverse; });
  if constexpr (when == AffineLoads::with_x) {
    if (norm.scale != nullptr && norm.bias != nullptr) {
      x.combine(scales, biases,
                [](Real value, Real scale, Real bias) { return (value * scale) + bias; });
    } else if (norm.scale != nullptr) {
      x.combine(scales, [](Real value, Real scale) { return value * scale; });
    } else if (norm.bias != nullptr) {
      x.combine(biases, Sum{});
    }
    x.store(norm.y + start);
  } else {
    x.for_each_pack([&](auto& values, unsigned at) {
      apply_affine(norm, at, values);
      Pack<T>::store(norm.y + start + at, values);
    });
  }
}

/// Where there are threads to spare, each takes fewer packs, which shortens the latency.
unsigned threads_for_norm_row(std::int64_t rows, std::int64_t packs) {
  for (const std::int64_t turns : {1, 2}) {
    const unsigned threads = threads_for_tile(packs, turns);
    if (threads != 0 && rows <= threads_to_spare / threads) {
      return threads;
    }
  }
  return threads_for_tile(packs);
}

template <class T>
auto norm_rows_kernel(std::int64_t turns, std::int64_t elements) -> void (*)(NormRows<T>) {
  using enum AffineLoads;
  static_assert(most_held_packs == 4);
  // A larger x comes from memory rather than from the cache.
  constexpr std::int64_t most_cached_bytes = 20 << 20;
  const bool cached = elements <= most_cached_bytes / std::int64_t{sizeof(T)};
  switch (turns) {
    case 1:
      return normalise_rows<T, 1, with_x>;
    case 2:
      return normalise_rows<T, 2, with_x>;
    case 3:
      return cached ? normalise_rows<T, 3, with_x> : normalise_rows<T, 3, last>;
    default:
      return cached ? normalise_rows<T, 4, with_x> : normalise_rows<T, 4, last>;
  }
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
    constexpr unsigned least_block = 128;
    const unsigned threads = std::max(group_size, least_block);
    launch_kernel(stream,
                  norm_rows_kernel<T>(divide_up(packs, group_size), norm.rows * norm.length),
                  {.blocks = static_cast<unsigned>(divide_up(norm.rows, threads / group_size)),
                   .threads = threads,
                   .early = true},
                  norm);
  });
}

}  // namespace cuactor::detail
