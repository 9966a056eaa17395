#pragma once

#include <cuactor/models/operators/composing.hpp>

namespace cuactor::detail::ir::layers {

double norm_epsilon(const OperatorCall& call);
/// The dtype for the request of a norm that would otherwise run in `dtype`. Its statistics are in
/// f32 at least, so of all values of `stash_type`, only f64 asks for more.
DType norm_dtype(const OperatorCall& call, DType dtype);

void lower_layer_norm(OperatorCall& call);
void lower_rms_norm(OperatorCall& call);

}  // namespace cuactor::detail::ir::layers
