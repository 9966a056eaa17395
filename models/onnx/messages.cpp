#include <algorithm>
#include <optional>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/onnx/fields.hpp>
#include <cuactor/models/onnx/messages.hpp>
#include <cuactor/models/onnx/wire.hpp>

namespace cuactor::detail::onnx {
namespace {

void list_field(const Fields& field, Views& list, Allowance& allowance) {
  allowance.take();
  list.push_back(field.bytes());
}

/// Of two imports of one domain, ONNX takes the higher.
void import_opset(std::string_view message, Opsets& opsets, Reading& reading) {
  reading.entries.take();
  std::int64_t& highest = opsets[plain_domain(text_in(message, OpsetField::domain))];
  for (Fields field(message); field.next();) {
    if (field.name<OpsetField>() == OpsetField::version) {
      highest = std::max(highest, field.integer());
    }
  }
}

void index_function(std::string_view message, ModelProto& model, Reading& reading) {
  reading.entries.take();
  const std::string_view name = text_in(message, FunctionField::name);
  const FunctionKey key{plain_domain(text_in(message, FunctionField::domain)), name,
                        text_in(message, FunctionField::overload)};
  if (!model.functions.emplace(key, message).second) {
    reject("the function {} is defined twice", printable_name(name));
  }
}

}  // namespace

std::string_view plain_domain(std::string_view domain) {
  return domain == "ai.onnx" ? "" : domain;
}

NodeProto parse_node(std::string_view message, Reading& reading) {
  NodeProto node;
  for (Fields field(message); field.next();) {
    switch (field.name<NodeField>()) {
      case NodeField::input:
        list_field(field, node.inputs, reading.entries);
        break;
      case NodeField::output:
        list_field(field, node.outputs, reading.entries);
        break;
      case NodeField::attribute:
        list_field(field, node.attributes, reading.entries);
        break;
      case NodeField::name:
        node.name = field.bytes();
        break;
      case NodeField::type:
        node.type = field.bytes();
        break;
      case NodeField::domain:
        node.domain = plain_domain(field.bytes());
        break;
      case NodeField::overload:
        node.overload = field.bytes();
        break;
      default:
        break;
    }
  }
  return node;
}

GraphProto parse_graph(std::string_view message, Reading& reading) {
  GraphProto graph;
  for (Fields field(message); field.next();) {
    const auto name = field.name<GraphField>();
    if (name == GraphField::node) {
      list_field(field, graph.nodes, reading.nodes);
    } else if (name == GraphField::initializer) {
      list_field(field, graph.initializers, reading.entries);
    } else if (name == GraphField::sparse_initializer) {
      list_field(field, graph.sparse_initializers, reading.entries);
    } else if (name == GraphField::input) {
      list_field(field, graph.inputs, reading.entries);
    } else if (name == GraphField::output) {
      list_field(field, graph.outputs, reading.entries);
    }
  }
  return graph;
}

FunctionProto parse_function(std::string_view message, Reading& reading) {
  FunctionProto function;
  for (Fields field(message); field.next();) {
    const auto name = field.name<FunctionField>();
    if (name == FunctionField::node) {
      list_field(field, function.nodes, reading.nodes);
    } else if (name == FunctionField::opset_import) {
      import_opset(field.bytes(), function.opsets, reading);
    } else if (name == FunctionField::input) {
      list_field(field, function.inputs, reading.entries);
    } else if (name == FunctionField::output) {
      list_field(field, function.outputs, reading.entries);
    } else if (name == FunctionField::attribute_default) {
      list_field(field, function.attribute_defaults, reading.entries);
    }
  }
  return function;
}

ModelProto parse_model(Reading& reading) {
  ModelProto model;
  std::int64_t ir_version = 0;
  std::optional<std::string_view> graph;
  for (Fields field(reading.text()); field.next();) {
    const auto name = field.name<ModelField>();
    if (name == ModelField::ir_version) {
      ir_version = field.integer();
    } else if (name == ModelField::graph) {
      field.store_once(graph);
    } else if (name == ModelField::opset_import) {
      import_opset(field.bytes(), model.opsets, reading);
    } else if (name == ModelField::function) {
      index_function(field.bytes(), model, reading);
    }
  }
  if (!graph) {
    reject("is cut off, or is not an ONNX model: it holds no graph");
  }
  model.graph = *graph;
  // Opsets came with the third version of the format.
  if (ir_version == 1 || ir_version == 2) {
    model.opsets.emplace("", 1);
  }
  if (model.opsets.empty()) {
    reject("is cut off, or is no valid ONNX model: it imports no opset");
  }
  return model;
}

}  // namespace cuactor::detail::onnx
