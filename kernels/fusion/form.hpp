#pragma once

// A fusion rewritten in the form that cuDNN's engines know: at most one convolution, matmul or
// norm, with pointwise nodes around it and at most one sum at the end. All its tensors have one
// rank, no gaps and an aligned address, and the operand that is broadcast comes second. The
// pointwise nodes are activations, scaling, and the sum, difference and product of two values.

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/fusion/parameters.hpp>

namespace cuactor::detail {

struct FusionForm {
  /// The tensor of the original request that one of the form's stands for.
  struct Origin {
    std::size_t tensor;
    /// The layout of the form's tensor, in the original's shape.
    Layout layout;
    bool written;
    bool in_place;
  };

  /// Gives `unsupported`, and why, for a fusion that has no such form or is not worth it.
  static Result<FusionForm> of(std::span<const FusionNode> nodes,
                               std::span<const TensorView> tensors);

  std::vector<FusionNode> nodes;
  /// Of each node's value.
  std::vector<Layout> layouts;
  std::vector<TensorView> tensors;
  std::vector<Origin> origins;
};

/// Makes a plan for the form's tensors take the original ones. Those that do not lie as the form
/// says are copied through the workspace.
std::unique_ptr<Plan> adapt_form_plan(const FusionForm& form, std::span<const TensorView> tensors,
                                      std::unique_ptr<Plan> plan);

}  // namespace cuactor::detail
