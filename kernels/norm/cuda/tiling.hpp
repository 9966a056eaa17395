#pragma once

// How persistent batch norm spreads x over the chip. A *tile* is one channel, or a few packs' worth
// of channels where those are last. Each block keeps one *part* of a tile, which it reads in
// *batches* of a few packs per thread. The last batch stays in registers, and those before it go to
// shared memory.

#include <cstddef>
#include <cstdint>

#include <cuactor/base/result.hpp>
#include <cuactor/device/properties.hpp>
#include <cuactor/kernels/norm/problem.hpp>

namespace cuactor::detail {

inline constexpr int batch_packs = 4;
inline constexpr int most_tile_threads = 512;
inline constexpr int most_tile_channels = 32;
/// The shared memory that the kernels need for their sums.
inline constexpr std::size_t tile_sums_bytes = std::size_t{9} * 1024;

struct Tiling {
  /// Gives `unsupported`, with the figures, if the tensors do not fit.
  static Result<Tiling> of(const NormProblem& problem, bool backward, bool channels_last,
                           DType dtype, const DeviceProperties& device);

  /// Whether a pack's components are different channels.
  bool across;
  /// Whether rows are whole packs, so that each is one load.
  bool vectors;
  /// In elements. A tile's rows are `tile_distance` long, but the last tile's may be shorter.
  std::int64_t row_distance;
  std::int64_t tile_distance;
  /// Of one tile.
  int channels;
  int packs;
  int row_packs;
  /// With more than one, the blocks meet at a barrier and the launch is cooperative.
  int parts;
  /// Of one block.
  int batches;
  int threads;
  std::size_t shared_bytes;

  unsigned blocks;
};

}  // namespace cuactor::detail
