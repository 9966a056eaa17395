#include <algorithm>
#include <map>

#include <cuactor/models/onnx/fields.hpp>
#include <cuactor/models/onnx/node_count.hpp>
#include <cuactor/models/onnx/wire.hpp>

namespace cuactor::detail::onnx {
namespace {

class NodeCounter {
 public:
  NodeCounter(const ModelProto& model, const ir::ReadLimits& limits)
      : model_(model), limits_(limits) {}

  /// In a graph or a function, whose field for nodes is `name`.
  template <class Name>
  std::size_t count_all(std::string_view message, Name name, std::size_t depth) {
    std::size_t count = 0;
    for (Fields field(message);
         depth <= limits_.nesting && count <= limits_.nodes && field.next();) {
      if (field.name<Name>() == name) {
        count += 1 + count_called(field.bytes(), depth) + count_subgraphs(field.bytes(), depth);
      }
    }
    return std::min(count, limits_.nodes + 1);
  }

 private:
  std::size_t count_called(std::string_view node, std::size_t depth) {
    const auto function =
        model_.functions.find({plain_domain(text_in(node, NodeField::domain)),
                               text_in(node, NodeField::type), text_in(node, NodeField::overload)});
    if (function == model_.functions.end()) {
      return 0;
    }
    // A function that calls itself finds this zero.
    const auto [entry, is_new] = counts_.emplace(function->second.data(), 0);
    if (is_new) {
      entry->second = count_all(function->second, FunctionField::node, depth + 1);
    }
    return entry->second;
  }

  std::size_t count_subgraphs(std::string_view node, std::size_t depth) {
    std::size_t count = 0;
    for (Fields field(node); field.next();) {
      if (field.name<NodeField>() == NodeField::attribute) {
        count +=
            count_all(text_in(field.bytes(), AttributeField::graph), GraphField::node, depth + 1);
      }
    }
    return count;
  }

  const ModelProto& model_;
  const ir::ReadLimits& limits_;
  /// By where the function's message starts.
  std::map<const char*, std::size_t> counts_;
};

}  // namespace

std::size_t count_inlined_nodes(const ModelProto& model, const ir::ReadLimits& limits) {
  return NodeCounter(model, limits).count_all(model.graph, GraphField::node, 0);
}

}  // namespace cuactor::detail::onnx
