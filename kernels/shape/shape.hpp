#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/shape/parameters.hpp>

namespace cuactor::detail {

/// Tensors: the inputs, and then y.
extern const Kernel concatenate_kernel;
/// Tensors of these three: x, y.
extern const Kernel pad_kernel;
extern const Kernel tile_kernel;
extern const Kernel flip_kernel;

/// What `Pad` does to one axis.
struct AxisPadding {
  AxisPadding(const PadParameters& given, std::size_t axis)
      : before(given.before.empty() ? 0 : given.before[axis]),
        after(given.after.empty() ? 0 : given.after[axis]) {}

  /// How many of `size` elements the negative amounts leave.
  [[nodiscard]] std::int64_t kept(std::int64_t size) const {
    for (const std::int64_t amount : {before, after}) {
      size = std::max<std::int64_t>(size + std::min<std::int64_t>(amount, 0), 0);
    }
    return size;
  }

  std::int64_t before;
  std::int64_t after;
};

}  // namespace cuactor::detail
