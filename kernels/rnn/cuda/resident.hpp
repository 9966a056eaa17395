#pragma once

// A step of a small layer takes less time than launching its kernels. So one kernel runs all steps,
// with weight_hh *resident* in shared memory. A cluster of blocks takes a few sequences in one
// direction. Each of its blocks has some of the hidden units, and after every step sends their new
// *state* to the others. Clusters never wait for each other.
//
// Forward, the state is h, and a unit has a row of weight_hh for each gate. Backward, the state is
// the gradient of the gates, and a unit's one row is a column of weight_hh.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/rnn/jobs.hpp>

namespace cuactor::detail::rnn {

inline constexpr unsigned resident_threads = 512;
/// The columns of a tensor core's product.
inline constexpr unsigned most_resident_samples = 8;
/// The backward pass has fewer rows, and longer ones.
template <class Steps>
inline constexpr int most_resident_slices = std::is_same_v<Steps, ForwardSteps> ? 4 : 16;
/// How much of a row is multiplied at a time.
inline constexpr unsigned resident_chunk_bytes = 64;

/// How a layer is shared out. A block's shared memory holds its rows of weights, then the state
/// before and after the step, then the sums of each slice, and last two memory barriers.
struct Residence {
  /// Of a cluster.
  unsigned blocks;
  unsigned samples;
  /// The samples that are multiplied. Those past `samples` are zeros.
  unsigned padded_samples;
  /// Of a block. They fill whole vectors, and only the last block has fewer.
  unsigned units;
  Divisor unit_vectors;
  /// Gate after gate, and zeros up to a multiple of 16.
  Divisor rows;
  /// A sample's state is `parts` times `span` elements: the hidden size, in whole vectors.
  Divisor parts;
  unsigned span;
  /// Of a row, which is filled up with zeros.
  unsigned chunks;
  /// How many threads or warps share a row's sum.
  unsigned slices;
  unsigned sum_bytes;
  unsigned clusters;

  /// In bytes and in sums. The gaps put neighbouring rows into different banks.
  [[nodiscard]] CUACTOR_HOST_DEVICE unsigned row_pitch() const {
    return (chunks * resident_chunk_bytes) + vector_bytes;
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE unsigned sum_pitch() const { return rows.value() + 4; }

  [[nodiscard]] CUACTOR_HOST_DEVICE unsigned sums_start() const {
    return (rows.value() + (2 * padded_samples)) * row_pitch();
  }
  [[nodiscard]] CUACTOR_HOST_DEVICE unsigned barriers_start() const {
    return sums_start() + (sum_bytes * slices * padded_samples * sum_pitch());
  }
  [[nodiscard]] std::size_t shared_bytes() const {
    return barriers_start() + (2 * sizeof(std::uint64_t));
  }
};

/// The kernel for `ForwardSteps` or `BackwardSteps`.
template <class Steps>
struct ResidentKernel {
  /// Lets it have that much shared memory, and with `clusters`, the largest of those.
  static Result<void> prepare(DType dtype, std::size_t shared_bytes, bool clusters);
  /// How many such clusters of several blocks the device runs at once. It may be none.
  static int concurrent_clusters(DType dtype, const Residence& residence);
  static Result<void> run(DeviceStream& stream, DType dtype, const Steps& steps,
                          const Residence& residence);
};

}  // namespace cuactor::detail::rnn
