#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <cuactor/kernels/core/kernel.hpp>
#include <cuactor/kernels/fusion/parameters.hpp>

namespace cuactor::detail {

/// Tensors: those of the input and output nodes, in their order.
extern const Kernel fusion_kernel;

std::vector<FusionNode> fusion_nodes(const Arguments& arguments);
/// The builder's call that makes such a node, or the name of its elementwise operation.
const char* name_of(const FusionNode& node);
/// Which nodes have elements that some output depends on.
std::vector<bool> needed_nodes(std::span<const FusionNode> nodes);
/// The format that a tensor is nearer to, unless both would put its elements in the same order.
std::optional<Format> nearest_format(const Layout& layout);

/// Runs each node with its own family's kernel, on either backend.
Result<std::unique_ptr<Plan>> build_node_by_node(Context& context,
                                                 std::span<const FusionNode> nodes,
                                                 std::span<const TensorView> tensors);
/// One kernel for elementwise nodes. See chain.hpp.
Result<std::unique_ptr<Plan>> build_chain_on_cuda(const Arguments& arguments);
Result<std::unique_ptr<Plan>> build_fusion_on_cuda(Context& context, const Arguments& arguments);

inline constexpr const char* one_kernel_route = "own kernel";
inline constexpr const char* node_by_node_route = "node by node";

}  // namespace cuactor::detail
