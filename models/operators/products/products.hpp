#pragma once

#include <cuactor/models/operators/composing.hpp>

namespace cuactor::detail::ir::layers {

/// [..., M, K] times [..., K, N], as a `Matmul` gives it, but for all numbers. Integers are exact,
/// and wrap around.
AnyTensor matrix_product(OperatorCall& call, const AnyTensor& a, const AnyTensor& b);
/// A view with the last two axes swapped. x has at least two.
AnyTensor transposed(const AnyTensor& x);

void lower_det(OperatorCall& call);
void check_einsum(const Node& node);
void lower_einsum(OperatorCall& call);

}  // namespace cuactor::detail::ir::layers
