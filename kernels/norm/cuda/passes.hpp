#pragma once

// How the CUDA kernels cover a norm. They see every tensor without gaps and aligned to 16 bytes,
// and x as a matrix: [samples * channels, positions], or [samples * positions, channels] when the
// channels are last. They move a *pack* of 16 bytes at a time.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/common/register_limits.hpp>
#include <cuactor/kernels/norm/cuda/staging.hpp>
#include <cuactor/kernels/norm/cuda/tiling.hpp>
#include <cuactor/kernels/norm/problem.hpp>

namespace cuactor::detail {

/// One pass over the matrix, in which each thread takes evenly spaced packs: a *slice*.
struct Sweep {
  static constexpr int most_block_threads = 256;
  /// The kernels' registers let at least this many blocks share a multiprocessor.
  static constexpr int resident_blocks = 2;

  /// Whether slices run down the columns of a slab of rows, rather than along one row.
  bool down = false;
  /// Whether rows are whole packs, so that each is one load.
  bool vectors = false;
  std::int64_t slabs = 1;
  /// In each slab.
  std::int64_t rows = 0;
  std::int64_t length = 0;
  /// In each row.
  std::int64_t packs = 0;
  /// How many slices take turns in one column of a slab, or in one row. There it is a power of 2.
  std::int64_t splits = 1;
  /// Down columns, neighbouring threads cover a *band* of this many packs, in each of `stacked`
  /// rows. They are in one block. `stacked` divides `splits`.
  int band = 1;
  int stacked = 1;
  /// Whether it goes from the matrix's end to its start. After another pass over the same tensors,
  /// it then begins with what is still in the cache.
  bool reversed = false;
  /// How many steps ahead a slice prefetches. With 0 it does not.
  int ahead = 0;

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t bands() const { return divide_up(packs, band); }
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t threads() const {
    return (down ? slabs * bands() * band : rows) * splits;
  }
  /// How many threads add up their sums before they write them: along a row, neighbours in a warp.
  [[nodiscard]] CUACTOR_HOST_DEVICE int sharing() const {
    return down ? stacked : static_cast<int>(splits < 32 ? splits : 32);
  }
  /// Threads that add up their sums must not be parted by a block's end.
  [[nodiscard]] std::int64_t threads_per_block() const {
    return most_block_threads - (most_block_threads % (stacked * band));
  }
  /// The `PartialSums` that it writes for each column of a slab, or for each row.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t parts() const { return splits / sharing(); }
  [[nodiscard]] std::int64_t partials() const { return (down ? slabs * length : rows) * parts(); }
};

/// Forward, the sums of x - pivot and of its square. Backward, of dy and of dy times normalised x.
struct alignas(16) PartialSums {
  /// From some values' mean, and the sum of their squared distances from it.
  CUACTOR_HOST_DEVICE static PartialSums of_moments(int count, double mean, double squares) {
    const double sum = mean * count;
    return {sum, squares + (sum * mean)};
  }

  CUACTOR_HOST_DEVICE void operator+=(const PartialSums& other) {
    first += other.first;
    second += other.second;
  }

  double first;
  double second;
};

/// Adds up a sweep's partial sums, one total per job. Offset calculators give the partial, channel
/// and set.
struct Gather {
  OffsetCalculator<3> jobs;
  OffsetCalculator<3> items;
};

/// What the last sweep needs to know of a set.
template <class Real>
struct SetFigures {
  /// Forward, the mean is `centre + level` and `slope` is the inverse deviation. Backward,
  /// `level + slope * normalised x` is the part of dy * scale that the statistics absorb.
  Real centre;
  Real level;
  Real slope;
};

struct NormPasses {
  static NormPasses of(const NormProblem& problem, bool backward, bool channels_last, DType dtype,
                       const DeviceProperties& device);

  NormProblem problem;
  bool backward;
  /// From one group's first element to the next one's.
  std::int64_t group_distance;
  /// The threads that hold one set, if a single kernel does it all. Otherwise zero.
  unsigned tile_threads;
  /// The threads that share a layer or RMS norm's row, if a single kernel gives dx. Otherwise zero.
  unsigned row_threads;
  /// Gives the sums of each set, and later writes y or dx.
  Sweep sweep;
  /// A second sweep for dscale and dbias, where the first one's sums do not tell channels apart.
  std::optional<Sweep> channel_sweep;
  Gather by_set;
  Gather by_channel;
  /// Set for persistent batch norm, whose one kernel takes the place of the sweeps and gathers.
  std::optional<Tiling> tiling{};
  /// Likewise, for a group or instance norm that keeps x in shared memory.
  std::optional<Staging> staging{};
};

/// Where a run's tensors and scratch memory are. Null for a tensor that is left out.
struct NormAddresses {
  std::array<void*, NormSlot::count> tensors{};
  PartialSums* partials = nullptr;
  void* figures = nullptr;
};

/// Lets a persistent kernel have all of a block's shared memory. Gives `unsupported` if the device
/// cannot launch it.
Result<void> prepare_persistent_norm(const DeviceProperties& device, DType dtype, bool backward);

/// Likewise for the kernel of a `Staging`.
Result<void> prepare_staged_norm(DType dtype);
void launch_staged_norm(DeviceStream& stream, DType dtype, const NormPasses& passes,
                        const NormAddresses& addresses);

/// For a layer or RMS norm with `tile_threads`.
void launch_norm_rows(DeviceStream& stream, DType dtype, const NormProblem& problem,
                      const NormAddresses& addresses);

Result<void> launch_norm(DeviceStream& stream, DType dtype, const NormPasses& passes,
                         const NormAddresses& addresses);

}  // namespace cuactor::detail
