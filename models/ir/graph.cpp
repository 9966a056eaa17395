#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/ir/graph.hpp>

namespace cuactor::detail::ir {

std::string describe(const Node& node) {
  return fmt::format("{} {} ({})", node.names.size() > 1 ? "nodes" : "node",
                     fmt::join(node.names, ", "), printable_name(node.type));
}

std::vector<ValueId> values_read_by(const Node& node) {
  std::vector<ValueId> values = node.inputs;
  std::erase(values, no_value);
  for (const auto& [name, attribute] : node.attributes.all()) {
    if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
      values.insert(values.end(), (*graph)->captures.begin(), (*graph)->captures.end());
    }
  }
  return values;
}

}  // namespace cuactor::detail::ir
