#pragma once

// A step of a small layer takes less time than launching its kernels. So one kernel runs all steps,
// with weight_hh *resident* in shared memory. A cluster of blocks takes a few sequences in one
// direction. Each of its blocks holds the rows of some hidden units, and after every step sends
// their new h to the others. Clusters never wait for each other.

#include <cstddef>

#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/rnn/jobs.hpp>

namespace cuactor::detail::rnn {

inline constexpr unsigned resident_threads = 512;
/// The columns of a tensor core's product.
inline constexpr unsigned most_resident_samples = 8;
inline constexpr unsigned most_resident_slices = 4;
/// How much of a row is multiplied at a time.
inline constexpr unsigned resident_chunk_bytes = 64;

/// How a layer is shared out. A block's shared memory holds its rows of weight_hh, then h before
/// and after the step, then the sums of each slice.
struct Residence {
  /// Of a cluster.
  unsigned blocks;
  unsigned samples;
  /// Of a block.
  unsigned units;
  /// Gate after gate, and zeros up to a multiple of 16.
  Divisor rows;
  /// Of a row, which is filled up with zeros.
  unsigned chunks;
  /// How many threads or warps share a row's sum.
  unsigned slices;
  unsigned clusters;

  /// In bytes and in sums. The gaps put neighbouring rows into different banks.
  [[nodiscard]] CUACTOR_HOST_DEVICE unsigned row_pitch() const {
    return (chunks * resident_chunk_bytes) + vector_bytes;
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE unsigned sum_pitch() const { return rows.value() + 4; }

  [[nodiscard]] std::size_t shared_bytes() const {
    return (std::size_t{rows.value() + (2 * most_resident_samples)} * row_pitch()) +
           (sizeof(float) * slices * most_resident_samples * sum_pitch());
  }
};

/// Lets the kernel have that much shared memory, and with `clusters`, the largest of those.
Result<void> prepare_resident(DType dtype, std::size_t shared_bytes, bool clusters);
/// How many such clusters of several blocks the device runs at once. It may be none.
int concurrent_clusters(DType dtype, const Residence& residence);
Result<void> run_resident(DeviceStream& stream, DType dtype, const ForwardSteps& job,
                          const Residence& residence);

}  // namespace cuactor::detail::rnn
