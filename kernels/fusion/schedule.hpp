#pragma once

// A fusion as a list of calls of the other families' kernels.

#include <cstddef>
#include <span>
#include <vector>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/fusion/parameters.hpp>

namespace cuactor::detail {

struct Schedule {
  /// Where a value is held.
  struct Place {
    TensorView view;
    /// One of the request's tensors, or none for a part of the workspace.
    std::size_t tensor = FusionNode::none;
    std::size_t offset = 0;
  };

  struct Step {
    const char* name;
    const Kernel* kernel;
    /// The place of each of the kernel's tensors, or none for one that is left out.
    std::vector<std::size_t> places;
    std::vector<std::byte> parameter_bytes;
  };

  /// Gives `out_of_memory` for intermediate values that no device could hold.
  static Result<Schedule> of(std::span<const FusionNode> nodes,
                             std::span<const TensorView> tensors);

  std::vector<Place> places;
  std::vector<Step> steps;
  /// The workspace that the places take. Those that are never in use together share memory.
  std::size_t bytes = 0;
};

}  // namespace cuactor::detail
