#pragma once

// How a group or instance norm keeps x in shared memory, so as to read it once. A *tile* is a set,
// or a band of whole sets where the channels are last. It is seen as rows of a few packs, and each
// block of a cluster keeps one *part* of the rows.

#include <cstddef>
#include <cstdint>

#include <cuactor/base/dtype.hpp>
#include <cuactor/base/result.hpp>
#include <cuactor/device/properties.hpp>
#include <cuactor/kernels/norm/problem.hpp>

namespace cuactor::detail {

inline constexpr int staging_threads = 256;
inline constexpr int most_staged_sets = 64;
/// Three such blocks share a multiprocessor of an H100, so that one loads while another stores.
inline constexpr std::size_t most_staged_bytes = std::size_t{64} * 1024;

struct Staging {
  /// Gives `unsupported` if no tile fits. `architecture` is that of the loaded kernels.
  static Result<Staging> of(const NormProblem& problem, bool channels_last, DType dtype,
                            const DeviceProperties& device, int architecture);

  [[nodiscard]] CUACTOR_HOST_DEVICE int lines() const { return staging_threads / row_packs; }

  /// Whether a pack's components are different channels.
  bool across;
  /// In elements.
  std::int64_t row_distance;
  /// Of one sample.
  int tiles;
  /// Of one tile.
  int sets;
  int rows;
  int row_packs;
  int parts;
  /// Of one part. The threads take `lines()` rows at a time.
  int part_rows;
  std::size_t shared_bytes;
};

}  // namespace cuactor::detail
