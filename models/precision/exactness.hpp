#pragma once

// Some values fit in 16 bits, but lose their meaning there: an angle of 3000 radians, a box's
// corner, a number that becomes an index. Only their use shows that, so it is passed from the last
// node to the first.

#include <vector>

#include <cuactor/models/precision/precision.hpp>

namespace cuactor::detail::ir {

/// Whether the node must run in f32 for the sake of a later result's last bits. `exactness`
/// is indexed by `ValueId`.
bool must_be_exact(const Node& node, const std::vector<Exactness>& exactness);

/// Raises the exactness of the node's inputs to what it and its outputs need. Call it after the
/// nodes that read those.
void pass_exactness_back(const Node& node, std::vector<Exactness>& exactness);

}  // namespace cuactor::detail::ir
