#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include <cuactor/models/specialize/segment_builder.hpp>

namespace cuactor::detail::ir {

/// By their numbers in the file.
using ValueMap = std::map<ValueId, Value>;

/// Computes one of the segment's constants that is too large to be known, or gives nothing.
using ComputeOnHost = std::function<std::optional<HostArray>(ValueId)>;

/// The branch of an `If` that runs. Throws `Exception` unless the condition is one value.
const Graph& chosen_branch(const Node& node, const HostArray& condition);

/// The values that the nodes from `start` on read, or that the graph gives, and that come from
/// before those nodes. They are sorted, and initializers are not among them.
std::vector<ValueId> live_values(const Graph& graph, std::size_t start,
                                 const ValueMap& initializers);

/// Adds the graph's nodes from `start` on to an empty builder, as far as their shapes follow from
/// `live`, and schedules them. Each of `live` is either a `known_value` or has just a dtype and a
/// shape. Throws `Exception` if a node refuses its inputs.
void specialize(SegmentBuilder& builder, const Graph& graph, std::size_t start,
                const ValueMap& live, const ValueMap& initializers, const ComputeOnHost& compute);

}  // namespace cuactor::detail::ir
