#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include <cuactor/messages/graph/graph_definition.hpp>

namespace cuactor::detail {

/// Makes ordinary tensors of those that were made in a recording and outlive it, and gives the
/// futures of their allocations. `outputs` has each whole tensor by the index of its buffer.
///
/// What the graph is to write there is marked until it has, unless that would fail the graph
/// itself.
std::vector<Future<void>> allocate_outputs(SubmitQueue& stream, const GraphDefinition& definition,
                                           const std::map<std::size_t, TensorRef>& outputs);

}  // namespace cuactor::detail
