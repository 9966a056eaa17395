#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <cuda_runtime_api.h>

namespace cuactor::detail {

/// One launch or copy of a captured graph, whose arguments can be replaced.
struct TappedNode {
  /// Null for a copy.
  const void* function = nullptr;
  cudaGraphNode_t node = nullptr;
};

/// Set on a stream while one step of a graph is captured, or is given new arguments.
struct KernelTap {
  /// Set for new arguments, which go to `expected`, in order.
  cudaGraphExec_t patched = nullptr;
  std::span<const TappedNode> expected{};
  /// What a capture has met.
  std::vector<TappedNode> captured{};
  /// Whether the step has done anything that the tap cannot follow.
  bool lost = false;
};

}  // namespace cuactor::detail
