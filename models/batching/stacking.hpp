#pragma once

// From the inputs of runs to those of their batch, and from its outputs to theirs. Each of the runs
// has a `Placement`, of one kind.

#include <cstddef>

#include <cuactor/models/batching/queued_run.hpp>

namespace cuactor::detail::ir {

/// The bytes of the inputs of a batch that has `size` rows.
std::size_t stacked_bytes(const BatchRules& rules, const Placement& first, std::size_t size);

/// Pads the inputs, and puts them one after the other. The rows up to `size` are copies of the
/// first, since zeros can fail where no real row does. Large inputs go to pinned memory.
RunValues stack_inputs(const BatchRules& rules, const BatchInputs& runs, std::size_t size);

/// Gives each run a copy of its own part as its result, so that it neither sees the others' nor
/// keeps them alive. Fails, and says why, if the outputs' shapes do not show what its part is.
Result<void> split_outputs(const ModelOutputs& outputs, const BatchInputs& runs, std::size_t size);

}  // namespace cuactor::detail::ir
