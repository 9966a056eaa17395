#pragma once

// The operators of the library's own domain that rewrites and narrowing put into a segment. No file
// can name them.

#include <vector>

#include <cuactor/models/lowering/operator.hpp>

namespace cuactor::detail::ir {

/// Convolutions, products and norms, with what comes just before or after them.
std::vector<Operator> fused_layer_rows();
/// The cast between f32 and a narrow dtype.
Operator border_cast_row();
/// activation(gate) * x.
Operator gated_activation_row();
/// Several elementwise operations. See chain.hpp.
Operator chain_row();
/// The weights of several products, side by side.
Operator join_row();

}  // namespace cuactor::detail::ir
