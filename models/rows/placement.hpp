#pragma once

// Where the rows of a batch lie in a tensor. Each question here compares the tensor in a batch of
// `count` rows, at least two, with the same tensor in a run of a single row.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include <cuactor/models/ir/host_array.hpp>

namespace cuactor::detail::ir::proof {

/// The rows lie along one axis, which may have other axes folded into it. It is then laid out as
/// [outer, count, inner] in the batch, and as [outer, inner] in the single run.
struct Rows {
  std::size_t axis = 0;
  /// Nothing for a constant that does not change along the axis, since any `inner` then fits.
  std::optional<std::int64_t> inner{};
};

/// The axis that is `count` times as long in the batch, if the shapes differ in nothing else.
std::optional<std::size_t> growing_axis(const Dims& batch, const Dims& single, std::int64_t count);

/// The batch's position for a position of the single run, in a dimension that is laid out as
/// [outer, count, inner].
inline std::int64_t position_in_batch(std::int64_t position, std::int64_t row, std::int64_t count,
                                      std::int64_t inner) {
  return ((((position / inner) * count) + row) * inner) + (position % inner);
}

/// Whether an element of the batch is right for that row, given its counterpart in the single run.
/// Both are counted in row-major order.
using ElementTest = std::function<bool(std::size_t batch, std::size_t single, std::int64_t row)>;

/// A placement under which every element passes the test.
std::optional<Rows> find_rows(const Dims& batch, const Dims& single, std::int64_t count,
                              const ElementTest& test);

/// The placement of a constant that gives each row just what the single run gets.
std::optional<Rows> rows_of_tiling(const HostArray& batch, const HostArray& single,
                                   std::int64_t count);

/// The placement of the same elements in another shape, unless that scatters a row over several
/// axes. Both shapes are those of the single run, and `to_axis` grows with the batch.
std::optional<Rows> reshaped_rows(const Rows& rows, const Dims& from, const Dims& to,
                                  std::size_t to_axis);

}  // namespace cuactor::detail::ir::proof
