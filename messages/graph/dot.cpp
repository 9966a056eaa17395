#include <string_view>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/graph/graph_definition.hpp>

namespace cuactor::detail {
namespace {

/// For a quoted label. Users name their kernels and requests.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char character : text) {
    if (character == '"' || character == '\\') {
      result += '\\';
    }
    result += static_cast<unsigned char>(character) < ' ' ? ' ' : character;
  }
  return result;
}

std::string label_of(const GraphDefinition& definition, const GraphNode& node) {
  std::string label = escaped(node.name) + "\\n";
  node.for_each_use([&](const GraphNode::Use& use, const TensorView& tensor) {
    constexpr std::array verbs{"reads", "writes", "updates"};
    label +=
        fmt::format("{} {}: {} {} in {} {}\\l", verbs.at(static_cast<std::size_t>(use.role.access)),
                    escaped(use.role.name), to_string(tensor.dtype), tensor.shape,
                    definition.buffers[use.buffer].storage ? "buffer" : "temporary", use.buffer);
  });
  return label;
}

}  // namespace

std::string to_dot(const GraphDefinition& definition) {
  std::vector<std::string> branches(definition.branches);
  std::string edges;
  for (std::size_t index = 0; index < definition.nodes.size(); ++index) {
    const GraphNode& node = definition.nodes[index];
    branches[node.branch] +=
        fmt::format("    n{} [label=\"{}\"];\n", index, label_of(definition, node));
    for (const std::size_t earlier : node.after) {
      edges += fmt::format("  n{} -> n{};\n", earlier, index);
    }
  }
  std::string dot = "digraph cuactor {\n  node [shape=box];\n";
  for (std::size_t branch = 0; branch < branches.size(); ++branch) {
    dot += fmt::format("  subgraph cluster_{0} {{\n    label=\"stream {0}\";\n{1}  }}\n", branch,
                       branches[branch]);
  }
  return dot + edges + "}\n";
}

}  // namespace cuactor::detail
