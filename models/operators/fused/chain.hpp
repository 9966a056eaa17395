#pragma once

// cuactor.Chain is several elementwise operations as one `Fusion`. Its attribute "links" is a graph
// whose nodes are made by the functions here. Values are numbered from 0: first the chain's inputs,
// and then each link's result. The last of those is its output.

#include <cuactor/kernels/elementwise/parameters.hpp>
#include <cuactor/models/ir/graph.hpp>

namespace cuactor::detail::ir {

Node unary_link(UnaryOp op, ValueId x);
/// `number` stands for an operand that is `no_value`.
Node binary_link(BinaryOp op, ValueId a, ValueId b, double number);
Node activation_link(Activation activation, const ActivationOptions& options, ValueId x);

}  // namespace cuactor::detail::ir
