#pragma once

// Every gather and scatter pairs the elements of a *dense* tensor (a gather's y, a scatter's
// updates) with elements of an *indexed* one (x, or the destination). The forms differ only in how
// the axes of these two and of the indices correspond, so each is reduced here to strides.
//
// A *lookup* is one index, or one tuple of them. It selects a *slice*, which may be one element.

#include <array>
#include <cstdint>

#include <cuactor/kernels/indexing/chunks.hpp>
#include <cuactor/kernels/indexing/indices.hpp>
#include <cuactor/kernels/indexing/parameters.hpp>

namespace cuactor::detail {

/// Reads and checks the indices of a lookup. It can be passed to a CUDA kernel.
struct Lookups {
  struct Target {
    /// What the indices add to the offset in the indexed tensor.
    std::int64_t offset = 0;
    /// The slice's number among all that the request could select.
    std::int64_t slot = 0;
    bool is_good = true;
  };

  /// `at` is the offset of the lookup's first index. A bad one is reported.
  [[nodiscard]] CUACTOR_HOST_DEVICE Target find(std::int64_t at, std::int64_t group = 0) const {
    Target target{.slot = group};
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (std::size_t axis = 0; axis < axes; ++axis, at += tuple_stride) {
      const std::int64_t given = indices[at];
      const std::int64_t index = index_from_start(given, sizes[axis]);
      if (index < 0) {
        status.report(given, sizes[axis]);
        return {.is_good = false};
      }
      target.offset += index * strides[axis];
      target.slot = (target.slot * sizes[axis]) + index;
    }
    return target;
  }

  IndexReader indices;
  StatusWriter status;
  /// The distance between the indices of a tuple.
  std::int64_t tuple_stride = 0;
  /// The axes that are indexed.
  std::size_t axes = 0;
  std::array<std::int64_t, max_rank> sizes{};
  std::array<std::int64_t, max_rank> strides{};
};

struct IndexingTensors {
  const TensorView& dense;
  const TensorView& indexed;
  const TensorView& indices;
  const TensorView& status;
};

/// A step that takes one element from each of several equal parts of a row. Its thread then finds
/// its place once for all of them, and neighbouring threads still read neighbouring elements.
struct RowParts {
  int count = 1;
  /// From one part to the next, in each tensor.
  std::int64_t dense = 0;
  std::int64_t indexed = 0;
  std::int64_t indices = 0;
};

struct Addressing {
  /// With `in_chunks`, one axis of the slices steps by as many elements as can move at once.
  static Addressing of(const IndexingTensors& given, const IndexingParameters& parameters,
                       bool in_chunks);

  /// Whether steps take single elements, and the last axis divides into parts that a warp fills.
  [[nodiscard]] bool can_split_rows(int parts) const;
  /// Leaves the steps of each row's first part.
  RowParts split_rows(int parts);

  /// These have one shape, which is that of the dense tensor but for merged axes and chunks.
  /// `indexed` leaves out what the indices add.
  Layout dense;
  Layout indexed;
  Layout indices;
  /// The lookup's number, in row-major order.
  Layout lookup;
  /// Lookups of different groups never select the same slice, since a coordinate of their own sets
  /// them apart. This is the group's number.
  Layout group;

  Lookups lookups;
  /// That shape, with size one along the axes of a slice.
  Dims lookup_shape;
  std::int64_t groups = 1;
  /// What a step moves. That is nothing if slices are empty: the shape is then `lookup_shape`, so
  /// that the indices are still checked.
  Chunks chunks{};
};

}  // namespace cuactor::detail
