#pragma once

// The checks that requests with indices share.

#include <cuactor/kernels/indexing/parameters.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {

/// Refuses a status that is left out, or is not exactly one status.
Result<void> check_index_status(const TensorView& status);

/// The shape of all that `indices` select in the tensor `name`: a gather's y, or a scatter's
/// updates.
Result<Dims> selected_shape(const char* name, const Dims& indexed, const Dims& indices,
                            const IndexingParameters& parameters);

}  // namespace cuactor::detail
