#include <string>
#include <utility>

#include <cuactor/models/files/recognize.hpp>
#include <cuactor/models/onnx/fields.hpp>
#include <cuactor/models/onnx/graph_reader.hpp>
#include <cuactor/models/onnx/ordering.hpp>
#include <cuactor/models/onnx/tensors.hpp>
#include <cuactor/models/onnx/types.hpp>
#include <cuactor/models/onnx/wire.hpp>

namespace cuactor::detail::onnx {

ir::ModelFile GraphReader::read() && {
  const std::shared_ptr<ir::Graph> main = read_graph(proto_.graph, nullptr);
  // Only now is it known which values are initializers, since a `Constant` may follow its readers.
  order_graphs(graphs_, model_, reading_);
  model_.graph = std::move(*main);
  return std::move(model_);
}

std::shared_ptr<ir::Graph> GraphReader::read_graph(std::string_view message, const Scope* outer) {
  const GraphProto proto = parse_graph(message, reading_);
  Scope scope{.outer = outer, .call = outer == nullptr ? nullptr : outer->call};
  auto graph = std::make_shared<ir::Graph>();
  read_initializers(proto, scope);
  read_inputs(proto, scope, *graph);
  read_nodes(proto.nodes, {}, scope, *graph);
  read_outputs(proto, scope, *graph);
  graphs_.push_back(graph);
  return graph;
}

void GraphReader::read_initializers(const GraphProto& proto, Scope& scope) {
  const auto add = [&](std::string_view name, std::string_view message, auto read_stored) {
    const ir::ValueId value = define(name, scope);
    const std::string place = "the tensor " + model_.value_names[value];
    add_initializer(value, read_stored(message, place, reading_).value_or(placeholder()));
  };
  for (const std::string_view message : proto.initializers) {
    add(text_in(message, TensorField::name), message, read_tensor);
  }
  for (const std::string_view message : proto.sparse_initializers) {
    add(text_in(text_in(message, SparseField::values), TensorField::name), message,
        read_sparse_tensor);
  }
}

void GraphReader::read_inputs(const GraphProto& proto, Scope& scope, ir::Graph& graph) {
  for (const std::string_view message : proto.inputs) {
    const std::string_view name = text_in(message, ValueInfoField::name);
    // Old files list every initializer among the inputs too.
    if (const auto known = scope.values.find(name);
        known != scope.values.end() && model_.initializers.contains(known->second)) {
      continue;
    }
    graph.inputs.push_back(define(name, scope));
    std::optional<TensorInfo> info = read_value_info(message, "input", reading_);
    if (scope.outer == nullptr) {
      if (!info) {
        reject("the input {} has no dtype", printable_name(name));
      }
      model_.inputs.push_back(std::move(*info));
    }
  }
}

void GraphReader::read_outputs(const GraphProto& proto, const Scope& scope, ir::Graph& graph) {
  for (const std::string_view message : proto.outputs) {
    const std::string_view name = text_in(message, ValueInfoField::name);
    graph.outputs.push_back(scope.find(name).value_or(ir::no_value));
    if (graph.outputs.back() == ir::no_value) {
      reject("the output '{}' is not defined", scope.full_name(name));
    }
    const std::optional<TensorInfo> info = read_value_info(message, "output", reading_);
    graph.declared_outputs.push_back(info);
    if (scope.outer == nullptr) {
      if (!info) {
        reading_.unsupported.add("the output " + printable_name(name), "has no dtype");
      }
      model_.outputs.push_back(info.value_or(TensorInfo{.name = std::string(name)}));
    }
  }
}

ir::ValueId GraphReader::define(std::string_view name, Scope& scope) {
  const ir::ValueId value = model_.value_names.size();
  scope.define(name, value);
  model_.value_names.push_back(scope.full_name(name));
  return value;
}

void GraphReader::add_initializer(ir::ValueId value, StoredTensor tensor) {
  tensor.name = model_.value_names[value];
  model_.initializers.emplace(value, std::move(tensor));
}

}  // namespace cuactor::detail::onnx
