#pragma once

// The rows of the family, by file, and what those files share.

#include <cstddef>
#include <cstdint>
#include <vector>

#include <cuactor/models/lowering/operator.hpp>
#include <cuactor/models/lowering/operator_call.hpp>

namespace cuactor::detail::ir {

std::vector<Operator> gather_operators();
std::vector<Operator> position_operators();
std::vector<Operator> scatter_operators();
std::vector<Operator> selection_operators();

/// Counts each index from the start of its axis, and rejects one that is outside. The indices take
/// turns with the axes, whose sizes are `sizes`.
std::vector<std::int64_t> checked_indices(std::vector<std::int64_t> indices, const Dims& sizes);

/// The status for a request whose indices are input 1, and select along axes of these sizes.
Tensor<std::int64_t> status_for_indices(OperatorCall& call, const Dims& sizes);

/// The sizes of the axes of input 0 that the coordinates in input 1 select along.
Dims sizes_under_coordinates(const OperatorCall& call, std::int64_t batch_axes);

/// Input 0, or a reshaped form `x` of it, gathered along an axis by indices that the host has. It
/// is a view if they are evenly spaced and do not fall.
AnyTensor gathered_at(OperatorCall& call, const AnyTensor& x, std::size_t axis,
                      const HostArray& indices);

}  // namespace cuactor::detail::ir
