#include <map>
#include <string>
#include <utility>

#include <fmt/ranges.h>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/table.hpp>

namespace cuactor::detail::ir {
namespace {

/// So that a file of nothing but unknown operators gives a message of bounded size.
constexpr std::size_t most_reasons = 200;

void check_against_row(const Node& node, const Operator& row) {
  if (node.inputs.size() > row.inputs) {
    decline("it has {} inputs, but only {} are known", node.inputs.size(), row.inputs);
  }
  const std::string known = fmt::format(" {} ", row.attributes);
  for (const auto& [name, value] : node.attributes.all()) {
    if (name.empty() || name.find(' ') != std::string::npos ||
        known.find(fmt::format(" {} ", name)) == std::string::npos) {
      decline("the attribute {} is not known", printable_name(name));
    }
  }
  if (row.counted_axis && (node.outputs.size() != 1 || node.outputs[0] == no_value)) {
    reject("it must have one output");
  }
  if (row.check != nullptr) {
    row.check(node);
  }
}

class Binder {
 public:
  Binder(ModelFile& file, const CustomOperators& custom) : file_(&file), custom_(&custom) {}

  /// Throws for a node that is not valid.
  void bind(Graph& graph) {
    for (Node& node : std::exchange(graph.nodes, {})) {
      bind_subgraphs(node);
      find_row(node);
      graph.nodes.push_back(std::move(node));
      if (const Operator* row = graph.nodes.back().op; row != nullptr && row->counted_axis) {
        graph.nodes.push_back(prefix_after(graph.nodes.back()));
      }
    }
  }

  [[nodiscard]] std::vector<std::string> reasons() const {
    std::vector<std::string> all;
    all.reserve(reasons_.size() + file_->unsupported.size());
    for (const auto& [reason, node] : reasons_) {
      all.push_back(fmt::format("{} (at {})", reason, node));
    }
    all.insert(all.end(), file_->unsupported.begin(), file_->unsupported.end());
    return all;
  }

 private:
  void bind_subgraphs(Node& node) {
    for (const auto& [name, attribute] : node.attributes.all()) {
      if (const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
        auto bound = std::make_shared<Graph>(**subgraph);
        bind(*bound);
        node.attributes.set(name, std::move(bound));
      }
    }
  }

  void find_row(Node& node) {
    while (!node.inputs.empty() && node.inputs.back() == no_value) {
      node.inputs.pop_back();
    }
    node.op = custom_->find(node.domain, node.type);
    if (node.op != nullptr) {
      return;
    }
    const std::string name =
        printable_name(node.domain.empty() ? node.type : node.domain + "." + node.type);
    if (node.domain.empty() && node.opset > newest_opset) {
      return note(node, fmt::format("opset {}, since {} is the newest that is known", node.opset,
                                    newest_opset));
    }
    const Operator* row =
        node.domain == own_domain ? nullptr : find_operator(node.domain, node.type, node.opset);
    if (row == nullptr) {
      const bool is_too_old =
          node.domain.empty() && find_operator(node.domain, node.type, newest_opset) != nullptr;
      return note(node, is_too_old ? fmt::format("the operator {} of opset {}", name, node.opset)
                                   : fmt::format("the operator {}", name));
    }
    try {
      check_against_row(node, *row);
      node.op = row;
    } catch (const Exception& refusal) {
      // What the reader could not hold may be missing from the node.
      if (refusal.error().code == ErrorCode::unsupported) {
        note(node, fmt::format("{}, where {}", name, refusal.what()));
      } else if (file_->unsupported.empty()) {
        throw Exception(within(describe(node), refusal.error()));
      }
    }
  }

  void note(const Node& node, std::string reason) {
    if (reasons_.size() < most_reasons) {
      reasons_.try_emplace(std::move(reason), fmt::to_string(fmt::join(node.names, ", ")));
    }
  }

  ValueId add_value(const char* name) {
    file_->value_names.emplace_back(name);
    return file_->value_names.size() - 1;
  }

  /// Gives the node its two outputs, and makes the node that turns them into the one of the file.
  Node prefix_after(Node& node) {
    Node prefix{.type = "Prefix",
                .domain = std::string(own_domain),
                .opset = 1,
                .names = node.names,
                .inputs = {add_value("the padded output"), add_value("the output's size")},
                .outputs = node.outputs,
                .attributes = {{"axis", *node.op->counted_axis}},
                .op = find_operator(own_domain, "Prefix", 1)};
    node.outputs = prefix.inputs;
    return prefix;
  }

  ModelFile* file_;
  const CustomOperators* custom_;
  /// Each with the first node that it holds for.
  std::map<std::string, std::string> reasons_;
};

}  // namespace

Result<void> bind_operators(ModelFile& file, const CustomOperators& custom) {
  const Result<void> bound = guarded([&]() -> Result<void> {
    Binder binder(file, custom);
    binder.bind(file.graph);
    if (const std::vector<std::string> reasons = binder.reasons(); !reasons.empty()) {
      return failure(ErrorCode::unsupported, "it needs what cuactor does not support: {}",
                     fmt::join(reasons, "; "));
    }
    return {};
  });
  return bound ? bound : within(file.name, bound.error());
}

}  // namespace cuactor::detail::ir
