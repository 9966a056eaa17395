#pragma once

// For operations along one axis. A line is the elements that differ in that axis alone.

#include <cstddef>
#include <cstdint>

#include <cuactor/base/layout.hpp>

namespace cuactor::detail {

/// Where a tensor's lines lie.
struct LineStarts : Layout {
  /// A negative axis counts from the last. It has been checked.
  LineStarts(const Layout& tensor, std::int64_t along) {
    const auto own = static_cast<std::size_t>(along < 0 ? along + std::ssize(tensor.shape) : along);
    for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
      if (axis == own) {
        length = tensor.shape[axis];
        step = tensor.strides[axis];
      } else {
        shape.push_back(tensor.shape[axis]);
        strides.push_back(tensor.strides[axis]);
      }
    }
  }

  /// The size and the stride of the axis.
  std::int64_t length = 0;
  std::int64_t step = 0;
};

}  // namespace cuactor::detail
