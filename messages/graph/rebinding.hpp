#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <cuactor/messages/graph/graph_definition.hpp>
#include <cuactor/messages/graph/replacements.hpp>

namespace cuactor::detail {

/// One tensor of one node, and where it lies now. It has no padding.
struct MovedView {
  std::size_t node;
  std::size_t tensor;
  std::size_t buffer;
  std::int64_t offset;
};

/// A graph with other tensors in place of recorded ones.
struct Rebound {
  GraphDefinition definition;
  /// Whether the replacements are valid. If not, the rest holds those that could be made.
  Result<void> verdict{};
  /// How `definition` differs from the recorded one.
  std::vector<MovedView> moves{};
};

Rebound rebind(const GraphDefinition& recorded, const Replacements& replacements);

}  // namespace cuactor::detail
