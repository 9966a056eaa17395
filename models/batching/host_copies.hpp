#pragma once

// The copying on the host that puts runs into a batch, and takes them out.

#include <cstddef>
#include <memory>
#include <vector>

#include <cuactor/models/ir/host_array.hpp>

namespace cuactor::detail::ir {

/// A copy between two row-major arrays of one rank and dtype. It takes what they have in common:
/// the start of each axis.
struct CornerCopy {
  const std::byte* source;
  Dims source_shape;
  std::byte* destination;
  Dims destination_shape;
  DType dtype;
  /// The element for the rest of the destination. It may be null if there is no rest.
  const HostArray* padding = nullptr;
};

/// Makes the copies, and waits for them. If they are large, threads of `ThreadPool::for_copies`
/// help.
void copy_corners(std::vector<CornerCopy> copies);

/// Memory for an array of any dtype, which is not zeroed.
std::shared_ptr<std::byte> uninitialized_bytes(std::size_t count);

}  // namespace cuactor::detail::ir
