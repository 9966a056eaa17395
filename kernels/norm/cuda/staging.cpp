#include <numeric>
#include <optional>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/norm/cuda/staging.hpp>

namespace cuactor::detail {
namespace {

constexpr int largest_cluster = 8;
constexpr std::size_t static_shared_bytes = std::size_t{11} * 1024;
/// A cache line, and a sector of one.
constexpr std::int64_t best_row_packs = 8;
constexpr std::int64_t least_row_packs = 2;

/// Completes a tile with the fewest parts that hold it.
std::optional<Staging> divided(Staging tile, std::int64_t rows, int most_parts) {
  for (tile.parts = 1; tile.parts <= most_parts; tile.parts *= 2) {
    const std::int64_t steps = divide_up(divide_up(rows, tile.parts), tile.lines());
    tile.shared_bytes = static_cast<std::size_t>(steps) * staging_threads * vector_bytes;
    if (tile.shared_bytes <= most_staged_bytes) {
      tile.rows = static_cast<int>(rows);
      tile.part_rows = static_cast<int>(divide_up(rows, tile.parts));
      return tile;
    }
  }
  return std::nullopt;
}

/// The narrowest band that reads whole cache lines, or else the widest that fits.
std::optional<Staging> choose_band(const NormProblem& problem, std::int64_t width, int most_parts) {
  const std::int64_t channels = problem.channels();
  const std::int64_t unit = std::lcm(problem.depth, width);
  std::optional<Staging> best;
  for (std::int64_t band = unit;
       band <= staging_threads * width / 2 && band <= most_staged_sets * problem.depth &&
       (!best || best->row_packs < best_row_packs);
       band += unit) {
    if (channels % band != 0 || (band < least_row_packs * width && band != channels)) {
      continue;
    }
    const Staging tile{.across = true,
                       .row_distance = channels,
                       .tiles = static_cast<int>(channels / band),
                       .sets = static_cast<int>(band / problem.depth),
                       .row_packs = static_cast<int>(band / width)};
    if (const auto fitting = divided(tile, problem.positions, most_parts)) {
      best = fitting;
    }
  }
  return best;
}

}  // namespace

Result<Staging> Staging::of(const NormProblem& problem, bool channels_last, DType dtype,
                            const DeviceProperties& device, int architecture) {
  const auto width = static_cast<std::int64_t>(vector_bytes / size_of(dtype));
  if ((channels_last ? problem.channels() : problem.positions) % width != 0) {
    return Error{ErrorCode::unsupported, "the innermost run is not a multiple of 16 bytes"};
  }
  if (device.shared_memory_per_block < most_staged_bytes + static_shared_bytes) {
    return Error{ErrorCode::unsupported, "the device has too little shared memory"};
  }
  if (problem.sets() > INT32_MAX / largest_cluster) {
    return Error{ErrorCode::unsupported, "there are too many sets"};
  }
  const int most_parts = architecture >= 90 ? largest_cluster : 1;
  const Staging run{.across = false,
                    .row_distance = width,
                    .tiles = static_cast<int>(problem.groups),
                    .sets = 1,
                    .row_packs = 1};
  const std::optional<Staging> staging = channels_last
                                             ? choose_band(problem, width, most_parts)
                                             : divided(run, problem.set_size() / width, most_parts);
  if (!staging) {
    return failure(ErrorCode::unsupported, "sets of {} elements do not fit", problem.set_size());
  }
  return *staging;
}

}  // namespace cuactor::detail
