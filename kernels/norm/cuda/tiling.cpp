#include <algorithm>
#include <bit>
#include <limits>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/norm/cuda/passes.hpp>
#include <cuactor/kernels/norm/cuda/tiling.hpp>

namespace cuactor::detail {
namespace {

/// 64 bytes, which is what the memory delivers at once.
constexpr std::int64_t most_packs_across = 4;
static_assert(most_packs_across * full_width<Half> <= most_tile_channels);

/// The least power of two that reaches `count`, kept within the bounds.
std::int64_t power_of_two(std::int64_t count, std::int64_t least, std::int64_t most) {
  return static_cast<std::int64_t>(
      std::bit_ceil(static_cast<std::uint64_t>(std::clamp(count, least, most))));
}

}  // namespace

Result<Tiling> Tiling::of(const NormProblem& problem, bool backward, bool channels_last,
                          DType dtype, const DeviceProperties& device) {
  const auto width = static_cast<std::int64_t>(vector_bytes / size_of(dtype));
  const bool across = channels_last || problem.positions == 1;
  const std::int64_t length = across ? problem.channels() : problem.positions;
  const std::int64_t row_packs = across
                                     ? power_of_two(divide_up(length, width), 1, most_packs_across)
                                     : divide_up(length, width);
  const std::int64_t channels = across ? row_packs * width : 1;
  const std::int64_t tiles = divide_up(problem.channels(), channels);
  const std::int64_t packs = problem.samples * (across ? problem.positions : 1) * row_packs;

  const std::int64_t threads = power_of_two(divide_up(packs, batch_packs), 32, most_tile_threads);
  const std::int64_t batches = divide_up(packs, threads * batch_packs);
  const std::size_t batch_bytes =
      static_cast<std::size_t>(threads) * batch_packs * vector_bytes * (backward ? 2 : 1);
  const auto most_batches = static_cast<std::int64_t>(
      1 + ((device.shared_memory_per_block - tile_sums_bytes) / batch_bytes));
  const std::int64_t least_parts = divide_up(batches, most_batches);
  // Blocks that wait for none may come and go. Otherwise each needs a multiprocessor throughout.
  const std::int64_t most_blocks =
      least_parts == 1 ? std::numeric_limits<int>::max() : device.multiprocessors;
  if (tiles * least_parts > most_blocks) {
    return failure(ErrorCode::unsupported,
                   "keeping {} on the chip takes {} multiprocessors, but there are {}",
                   backward ? "x and dy" : "x", tiles * least_parts, device.multiprocessors);
  }
  // Idle multiprocessors take a share, if that saves more than the barrier costs.
  const std::int64_t block_batches = divide_up(
      batches, std::max(least_parts, std::min(device.multiprocessors / tiles, batches / 2)));
  const std::int64_t parts = divide_up(batches, block_batches);
  return Tiling{.across = across,
                .vectors = length % width == 0,
                .row_distance = problem.channels() * (across ? 1 : length),
                .tile_distance = across ? channels : length,
                .channels = static_cast<int>(channels),
                .packs = static_cast<int>(packs),
                .row_packs = static_cast<int>(row_packs),
                .parts = static_cast<int>(parts),
                .batches = static_cast<int>(block_batches),
                .threads = static_cast<int>(threads),
                .shared_bytes = static_cast<std::size_t>(block_batches - 1) * batch_bytes,
                .blocks = static_cast<unsigned>(tiles * parts)};
}

}  // namespace cuactor::detail
