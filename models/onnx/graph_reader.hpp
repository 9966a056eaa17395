#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include <cuactor/models/ir/graph.hpp>
#include <cuactor/models/onnx/messages.hpp>
#include <cuactor/models/onnx/scope.hpp>

namespace cuactor::detail::onnx {

/// Turns a model's graphs into those of `ir`. Values get numbers in place of names, `Constant`
/// nodes become initializers, and a call of a function is replaced by the function's nodes.
class GraphReader {
 public:
  GraphReader(const ModelProto& proto, Reading& reading) : proto_(proto), reading_(reading) {}

  /// Gives all of the model but its name and what is unsupported.
  ir::ModelFile read() &&;

 private:
  /// The values that a caller expects under the names of a function's outputs.
  using Expected = std::map<std::string_view, ir::ValueId>;

  // In graph_reader.cpp.
  std::shared_ptr<ir::Graph> read_graph(std::string_view message, const Scope* outer);
  void read_initializers(const GraphProto& proto, Scope& scope);
  void read_inputs(const GraphProto& proto, Scope& scope, ir::Graph& graph);
  void read_outputs(const GraphProto& proto, const Scope& scope, ir::Graph& graph);
  ir::ValueId define(std::string_view name, Scope& scope);
  void add_initializer(ir::ValueId value, StoredTensor tensor);

  // In node_reader.cpp.
  void read_nodes(const Views& messages, const Expected& expected, Scope& scope, ir::Graph& graph);
  void read_node(const NodeProto& proto, const Scope& scope, ir::Graph& graph);
  [[nodiscard]] ir::Node connect(const NodeProto& proto, const Scope& scope) const;
  [[nodiscard]] std::int64_t opset_of(const ir::Node& node, const Scope& scope) const;
  void inline_call(const ir::Node& caller, Call call, ir::Graph& graph);

  const ModelProto& proto_;
  Reading& reading_;
  ir::ModelFile model_;
  /// Each comes after its subgraphs.
  std::vector<std::shared_ptr<ir::Graph>> graphs_;
};

}  // namespace cuactor::detail::onnx
