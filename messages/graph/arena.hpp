#pragma once

#include <cuactor/messages/graph/graph_definition.hpp>

namespace cuactor::detail {

/// Places the temporaries. Two share memory only if all uses of one come before all of the other.
void lay_out_arena(GraphDefinition& definition);

}  // namespace cuactor::detail
