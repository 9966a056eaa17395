#pragma once

// A model as its file describes it, with no shapes worked out and nothing on a device.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <cuactor/models/ir/attributes.hpp>
#include <cuactor/models/ir/tensor_info.hpp>

namespace cuactor::detail::ir {

struct Operator;

/// The number of a tensor that flows between nodes. Each has one source, and no two share a number,
/// even in different subgraphs.
using ValueId = std::size_t;
/// An optional input or output that is left out.
inline constexpr ValueId no_value = SIZE_MAX;

/// One use of an operator.
struct Node {
  /// Such as "Conv".
  std::string type{};
  /// Empty for ONNX's standard operators.
  std::string domain{};
  /// The version of the domain, which decides what the operator means.
  std::int64_t opset = 0;
  /// Those of the file's nodes that it stands for: one, until nodes are fused. They are printable.
  std::vector<std::string> names{};
  std::vector<ValueId> inputs{};
  std::vector<ValueId> outputs{};
  Attributes attributes{};
  /// Null until `bind_operators`.
  const Operator* op = nullptr;
};

struct Graph {
  std::vector<ValueId> inputs{};
  /// Any of them may also be an input, an initializer, a value of an outer graph, or listed twice.
  std::vector<ValueId> outputs{};
  /// Each comes after the nodes whose outputs it or its subgraphs read.
  std::vector<Node> nodes{};
  /// The values of outer graphs that it or its subgraphs read or give, initializers aside.
  std::vector<ValueId> captures{};
  /// What the file says of each of `outputs`, where it gives a dtype.
  std::vector<std::optional<TensorInfo>> declared_outputs{};
};

struct ModelFile {
  /// The file's path, for messages.
  std::string name{};
  Graph graph{};
  /// One for each of the graph's inputs and outputs.
  std::vector<TensorInfo> inputs{};
  std::vector<TensorInfo> outputs{};
  /// The stored tensors of all graphs: the weights, and what `Constant` nodes hold.
  std::map<ValueId, StoredTensor> initializers{};
  /// By `ValueId`. They are printable.
  std::vector<std::string> value_names{};
  /// What the file holds that cuactor has no type for, such as "the input x holds strings". If
  /// there is any, the model cannot run, and the graph serves only to list its operators.
  std::vector<std::string> unsupported{};
};

/// As in "node /layer1/conv (Conv)".
std::string describe(const Node& node);

/// The node's inputs that are given, and what its subgraphs capture.
std::vector<ValueId> values_read_by(const Node& node);

}  // namespace cuactor::detail::ir
