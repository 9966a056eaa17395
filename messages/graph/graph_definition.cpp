#include <algorithm>
#include <optional>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/graph/graph_definition.hpp>

namespace cuactor::detail {

void link_branches(GraphDefinition& definition) {
  struct Uses {
    std::optional<std::size_t> writer;
    std::vector<std::size_t> readers;
  };
  std::vector<Uses> histories(definition.buffers.size());
  // For each node, the latest that follows it directly. That keeps an edge from being added twice.
  std::vector<std::size_t> followers(definition.nodes.size());
  for (std::size_t index = 0; index < definition.nodes.size(); ++index) {
    GraphNode& node = definition.nodes[index];
    for (const std::size_t earlier : node.after) {
      followers[earlier] = index;
    }
    const auto follow = [&](std::size_t earlier) {
      if (definition.nodes[earlier].branch != node.branch &&
          std::exchange(followers[earlier], index) != index) {
        node.after.push_back(earlier);
      }
    };
    node.for_each_use([&](const GraphNode::Use& use, const TensorView& /*tensor*/) {
      Uses& history = histories[use.buffer];
      if (history.writer) {
        follow(*history.writer);
      }
      if (use.role.access == Access::read) {
        history.readers.push_back(index);
      } else {
        std::ranges::for_each(history.readers, follow);
        history = {index, {}};
      }
    });
  }
}

Error GraphNode::named(const Error& error) const {
  return with_request_number(about_request(label, name, error), request);
}

Error with_request_number(Error error, std::size_t request) {
  if (request != 0) {
    error.message +=
        fmt::format(" (request {} of the recording, not counting allocations)", request);
  }
  return error;
}

}  // namespace cuactor::detail
