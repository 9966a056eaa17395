#include <algorithm>
#include <string>
#include <utility>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/onnx/attribute_values.hpp>
#include <cuactor/models/onnx/graph_reader.hpp>

namespace cuactor::detail::onnx {
namespace {

/// For the `Identity` nodes that the reader adds. Any version will do for tensors.
constexpr std::int64_t identity_opset = 13;

/// Its own, or else that of its first output, or else its operator's.
std::string_view name_of_node(const NodeProto& node) {
  if (!node.name.empty()) {
    return node.name;
  }
  const auto output =
      std::ranges::find_if_not(node.outputs, [](std::string_view name) { return name.empty(); });
  return output == node.outputs.end() ? node.type : *output;
}

}  // namespace

void GraphReader::read_nodes(const Views& messages, const Expected& expected, Scope& scope,
                             ir::Graph& graph) {
  // All outputs are defined first, since a node may come before one whose output it reads.
  std::vector<NodeProto> nodes;
  nodes.reserve(messages.size());
  for (const std::string_view message : messages) {
    nodes.push_back(parse_node(message, reading_));
    for (const std::string_view name : nodes.back().outputs) {
      if (name.empty()) {
        continue;
      }
      if (const auto found = expected.find(name); found != expected.end()) {
        scope.define(name, found->second);
      } else {
        define(name, scope);
      }
    }
  }
  for (const NodeProto& node : nodes) {
    read_node(node, scope, graph);
  }
}

void GraphReader::read_node(const NodeProto& proto, const Scope& scope, ir::Graph& graph) {
  ir::Node node = connect(proto, scope);
  const std::string place = describe(node);
  BoundAttributes attributes = scope.bind(proto.attributes, place, reading_);
  if (const auto function = proto_.functions.find({proto.domain, proto.type, proto.overload});
      function != proto_.functions.end()) {
    inline_call(node,
                {.function = function->second,
                 .outer = scope.call,
                 .name = node.names.front(),
                 .attributes = std::move(attributes)},
                graph);
    return;
  }
  if (!proto.overload.empty()) {
    reject("{} calls the overload {}, which is not defined", place, printable_name(proto.overload));
  }
  node.opset = opset_of(node, scope);
  for (const auto& [name, attribute] : attributes) {
    const auto read_subgraph = [this, outer = attribute.scope](std::string_view message) {
      reading_.nesting.take();
      std::shared_ptr<const ir::Graph> subgraph = read_graph(message, outer);
      reading_.nesting.give_back();
      return subgraph;
    };
    if (std::optional<Attributes::Value> value = read_attribute_value(
            attribute.message, fmt::format("the attribute {} of {}", printable_name(name), place),
            reading_, read_subgraph)) {
      node.attributes.set(std::string(name), std::move(*value));
    }
  }
  if (!node.domain.empty() || node.type != "Constant") {
    graph.nodes.push_back(std::move(node));
  } else if (StoredTensor tensor = constant_of(node, reading_); node.outputs[0] != ir::no_value) {
    add_initializer(node.outputs[0], std::move(tensor));
  }
}

ir::Node GraphReader::connect(const NodeProto& proto, const Scope& scope) const {
  ir::Node node{.type = std::string(proto.type),
                .domain = std::string(proto.domain),
                .names = {scope.full_name(name_of_node(proto))}};
  if (node.type.empty()) {
    reject("the node '{}' names no operator", node.names.front());
  }
  for (const std::string_view name : proto.inputs) {
    const std::optional<ir::ValueId> value = name.empty() ? ir::no_value : scope.find(name);
    if (!value) {
      reject("{} reads {}, which is not defined", describe(node), printable_name(name));
    }
    node.inputs.push_back(*value);
  }
  for (const std::string_view name : proto.outputs) {
    node.outputs.push_back(name.empty() ? ir::no_value : scope.values.at(name));
  }
  return node;
}

std::int64_t GraphReader::opset_of(const ir::Node& node, const Scope& scope) const {
  const bool is_functions_own = scope.call != nullptr && scope.call->opsets.contains(node.domain);
  const Opsets& opsets = is_functions_own ? scope.call->opsets : proto_.opsets;
  const auto found = opsets.find(node.domain);
  if (found == opsets.end()) {
    reject("{} is of the domain {}, for which the model imports no opset", describe(node),
           node.domain.empty() ? "ai.onnx" : printable_name(node.domain));
  }
  return found->second;
}

void GraphReader::inline_call(const ir::Node& caller, Call call, ir::Graph& graph) {
  for (const Call* outer = call.outer; outer != nullptr; outer = outer->outer) {
    if (outer->function.data() == call.function.data()) {
      reject("the function {} calls itself, in {}", printable_name(caller.type), describe(caller));
    }
  }
  reading_.nesting.take();
  reading_.inlined_bytes.take(call.function.size());
  FunctionProto function = parse_function(call.function, reading_);
  if (caller.inputs.size() > function.inputs.size() ||
      caller.outputs.size() > function.outputs.size()) {
    reject("{} has {} inputs and {} outputs, but its function has {} and {}", describe(caller),
           caller.inputs.size(), caller.outputs.size(), function.inputs.size(),
           function.outputs.size());
  }
  call.opsets = std::move(function.opsets);
  Scope scope{.call = &call};
  // A merge keeps those that the caller gave.
  call.attributes.merge(scope.bind(function.attribute_defaults, describe(caller), reading_));
  for (std::size_t index = 0; index < function.inputs.size(); ++index) {
    scope.define(function.inputs[index],
                 index < caller.inputs.size() ? caller.inputs[index] : ir::no_value);
  }
  Expected expected;
  for (std::size_t index = 0; index < caller.outputs.size(); ++index) {
    if (caller.outputs[index] != ir::no_value && !scope.find(function.outputs[index])) {
      expected.emplace(function.outputs[index], caller.outputs[index]);
    }
  }
  read_nodes(function.nodes, expected, scope, graph);

  // An output that is one of the inputs, or is listed twice, has no node of its own yet.
  for (std::size_t index = 0; index < caller.outputs.size(); ++index) {
    const std::string_view name = function.outputs[index];
    const ir::ValueId wanted = caller.outputs[index];
    const ir::ValueId actual = scope.find(name).value_or(ir::no_value);
    if (wanted == ir::no_value || (actual == wanted && expected.contains(name))) {
      continue;
    }
    if (actual == ir::no_value) {
      reject("{}: its function does not define the output '{}'", describe(caller),
             printable_name(name));
    }
    reading_.nodes.take();
    graph.nodes.push_back({.type = "Identity",
                           .opset = identity_opset,
                           .names = caller.names,
                           .inputs = {actual},
                           .outputs = {wanted}});
  }
  reading_.nesting.give_back();
}

}  // namespace cuactor::detail::onnx
