#pragma once

#include <span>

#include <cuactor/kernels/fusion/parameters.hpp>
#include <cuactor/messages/tensor/tensor.hpp>

namespace cuactor::detail {

/// Checks a node that computes something from the `earlier` ones, and gives its shape. `input` is
/// any usable tensor of the fusion.
Result<Dims> fusion_node_shape(const FusionNode& node, std::span<const FusionNode> earlier,
                               const TensorRef& input);

}  // namespace cuactor::detail
