#include <cstddef>
#include <cstdint>
#include <utility>

#include <cuactor/models/onnx/ordering.hpp>

namespace cuactor::detail::onnx {
namespace {

constexpr std::size_t no_node = SIZE_MAX;

/// Where a value comes from. One table serves all graphs, since values have numbers of their own.
struct ValueSource {
  bool is_initializer = false;
  const ir::Graph* graph = nullptr;
  /// `no_node` for the graph's input.
  std::size_t node = no_node;
  /// The last graph that was found to capture it.
  const ir::Graph* captured_by = nullptr;
};

void record_sources(const ir::Graph& graph, std::vector<ValueSource>& sources) {
  for (const ir::ValueId value : graph.inputs) {
    sources[value] = {.graph = &graph};
  }
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const ir::ValueId value : graph.nodes[index].outputs) {
      if (value != ir::no_value) {
        sources[value] = {.graph = &graph, .node = index};
      }
    }
  }
}

void find_captures(ir::Graph& graph, std::vector<ValueSource>& sources, Reading& reading) {
  const auto capture = [&](const std::vector<ir::ValueId>& values) {
    for (const ir::ValueId value : values) {
      ValueSource& source = sources[value];
      if (!source.is_initializer && source.graph != &graph && source.captured_by != &graph) {
        reading.entries.take();
        source.captured_by = &graph;
        graph.captures.push_back(value);
      }
    }
  };
  for (const ir::Node& node : graph.nodes) {
    capture(values_read_by(node));
  }
  capture(graph.outputs);
}

/// A depth-first search from each node in turn, which places a node once all that it reads from are
/// placed. It keeps a stack of its own, since a chain can be as long as the graph.
void sort_nodes(ir::Graph& graph, const std::vector<ValueSource>& sources) {
  enum class State : std::uint8_t { unseen, waiting, placed };
  struct Visit {
    std::size_t node;
    std::vector<ir::ValueId> reads;
    std::size_t next = 0;
  };
  std::vector<State> states(graph.nodes.size(), State::unseen);
  std::vector<Visit> stack;
  std::vector<ir::Node> sorted;
  sorted.reserve(graph.nodes.size());
  const auto visit = [&](std::size_t node) {
    if (states[node] == State::waiting) {
      reject("the graph has a cycle: {} depends on its own output", describe(graph.nodes[node]));
    }
    if (states[node] == State::unseen) {
      states[node] = State::waiting;
      stack.push_back({node, values_read_by(graph.nodes[node])});
    }
  };
  for (std::size_t first = 0; first < graph.nodes.size(); ++first) {
    visit(first);
    while (!stack.empty()) {
      Visit& top = stack.back();
      if (top.next == top.reads.size()) {
        states[top.node] = State::placed;
        sorted.push_back(std::move(graph.nodes[top.node]));
        stack.pop_back();
      } else if (const ValueSource& source = sources[top.reads[top.next++]];
                 source.graph == &graph && source.node != no_node) {
        visit(source.node);
      }
    }
  }
  graph.nodes = std::move(sorted);
}

}  // namespace

void order_graphs(const std::vector<std::shared_ptr<ir::Graph>>& graphs, const ir::ModelFile& model,
                  Reading& reading) {
  std::vector<ValueSource> sources(model.value_names.size());
  for (const auto& [value, tensor] : model.initializers) {
    sources[value].is_initializer = true;
  }
  for (const std::shared_ptr<ir::Graph>& graph : graphs) {
    record_sources(*graph, sources);
    find_captures(*graph, sources, reading);
    sort_nodes(*graph, sources);
  }
}

}  // namespace cuactor::detail::onnx
