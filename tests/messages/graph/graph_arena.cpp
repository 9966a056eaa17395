// Where a graph's temporaries lie, on definitions that are made up here.

#include <algorithm>
#include <array>
#include <bitset>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include <cuactor/messages/graph/arena.hpp>
#include <cuactor/messages/graph/happens_before.hpp>

#include "support/growth.hpp"

namespace cuactor::test::graph_arena_tests {
namespace {

using detail::Access;
using detail::GraphDefinition;

struct Sketch {
  /// Adds a node that reads `inputs` and writes a new temporary of so many blocks, which it gives.
  std::size_t add(std::size_t branch, const std::vector<std::size_t>& inputs,
                  std::size_t blocks = 1) {
    detail::GraphNode node{.branch = branch};
    for (const std::size_t input : inputs) {
      node.uses.push_back({{"x", Access::read}, input});
    }
    node.uses.push_back({{"y", Access::write}, graph.buffers.size()});
    node.arguments.tensors.resize(node.uses.size());
    if (latest.contains(branch)) {
      node.after.push_back(latest[branch]);
    }
    latest[branch] = graph.nodes.size();
    graph.branches = std::max(graph.branches, branch + 1);
    graph.nodes.push_back(std::move(node));
    graph.buffers.push_back({.bytes = 256 * blocks});
    return graph.buffers.size() - 1;
  }
  /// The arena's size, in blocks.
  std::size_t lay_out() {
    link_branches(graph);
    lay_out_arena(graph);
    return (graph.arena_bytes / 256) - 1;
  }

  GraphDefinition graph;
  std::map<std::size_t, std::size_t> latest;
};

constexpr std::size_t nodes = 200;
using Nodes = std::bitset<nodes>;

/// Which nodes and temporaries are ordered, found the slow way. Node n makes temporary n.
struct Order {
  explicit Order(const GraphDefinition& graph) {
    for (std::size_t node = 0; node < nodes; ++node) {
      for (const std::size_t earlier : graph.nodes[node].after) {
        (before[node] |= before[earlier]).set(earlier);
      }
      for (const auto& use : graph.nodes[node].uses) {
        users[use.buffer].set(node);
      }
    }
  }
  [[nodiscard]] bool may_share(std::size_t earlier, std::size_t later) const {
    return (users[earlier] & ~before[later]).none();
  }

  std::array<Nodes, nodes> before{};
  std::array<Nodes, nodes> users{};
};

/// The size that the arena would have if each temporary were compared with all earlier ones.
std::size_t first_fit_bytes(const GraphDefinition& graph, const Order& order) {
  std::multimap<std::size_t, std::size_t> placed;
  std::size_t top = 0;
  for (std::size_t buffer = 0; buffer < nodes; ++buffer) {
    std::size_t place = 0;
    for (const auto& [begin, other] : placed) {
      if (begin < place + graph.buffers[buffer].bytes && !order.may_share(other, buffer)) {
        place = std::max(place, begin + graph.buffers[other].bytes);
      }
    }
    placed.emplace(place, buffer);
    top = std::max(top, place + graph.buffers[buffer].bytes);
  }
  return top;
}

TEST_CASE("Temporaries share memory only if they are ordered, and as well as by first fit",
          "[graphs]") {
  const std::size_t branches = GENERATE(1, 2, 5, 40);
  std::mt19937 random(4);
  int wrong = 0;
  double relative_size = 0;
  constexpr int rounds = 6;
  for (int round = 0; round < rounds; ++round) {
    Sketch sketch;
    sketch.add(0, {});
    for (std::size_t made = 1; made < nodes; ++made) {
      const auto recent = [&](std::size_t reach) {
        return made - 1 - (random() % std::min(made, reach));
      };
      const std::vector inputs{recent(3), recent(round % 2 == 0 ? 4 : 30)};
      const std::size_t branch = random() % branches;
      sketch.add(branch, inputs, 1 + (random() % 40));
    }
    const std::size_t blocks = sketch.lay_out();
    const GraphDefinition& graph = sketch.graph;
    const Order order(graph);
    const detail::HappensBefore happens_before(graph);
    for (std::size_t later = 0; later < nodes; ++later) {
      const auto& second = graph.buffers[later];
      wrong += second.place < 256 || second.place + second.bytes > graph.arena_bytes ? 1 : 0;
      for (std::size_t earlier = 0; earlier < later; ++earlier) {
        const auto& first = graph.buffers[earlier];
        const bool share =
            first.place < second.place + second.bytes && second.place < first.place + first.bytes;
        wrong += share && !order.may_share(earlier, later) ? 1 : 0;
        wrong += happens_before(earlier, later) == order.before[later][earlier] ? 0 : 1;
      }
    }
    relative_size +=
        static_cast<double>(256 * blocks) / static_cast<double>(first_fit_bytes(graph, order));
  }
  CHECK(wrong == 0);
  CHECK(relative_size / rounds < 1.1);
}

TEST_CASE("Hundreds of branches side by side each reuse their own memory", "[graphs]") {
  constexpr std::size_t branches = 300;
  Sketch sketch;
  std::vector<std::size_t> values;
  for (std::size_t step = 0; step < 10 * branches; ++step) {
    const std::size_t branch = step % branches;
    values.push_back(step < branches ? sketch.add(branch, {})
                                     : sketch.add(branch, {values[step - branches]}));
  }
  CHECK(sketch.lay_out() == 2 * branches);
}

TEST_CASE("Stages of many new branches reuse the memory of earlier stages", "[graphs]") {
  constexpr std::size_t width = 200;
  Sketch sketch;
  std::size_t value = sketch.add(0, {});
  for (std::size_t stage = 0; stage < 8; ++stage) {
    std::vector<std::size_t> results;
    for (std::size_t branch = 1 + (stage * width); results.size() < width; ++branch) {
      results.push_back(sketch.add(branch, {sketch.add(branch, {value})}));
    }
    value = sketch.add(0, results);
  }
  CHECK(sketch.lay_out() < 3 * width);
}

TEST_CASE("Laying out an arena takes linear time", "[graphs][growth]") {
  const std::size_t every = GENERATE(1, 1000000);  // A branch for each temporary, or one for all.
  check_linear(500, [&](std::int64_t count) {
    Sketch sketch;
    std::vector<std::size_t> alive;
    for (std::size_t index = 0; std::cmp_less(index, count); ++index) {
      const std::size_t brief = sketch.add(index / every, {}, 1 + (index % 7));
      alive.push_back(sketch.add(index / every, {brief}, 1 + (index % 11)));
    }
    for (const std::size_t value : alive) {
      sketch.add(0, {value}, 9);
    }
    sketch.lay_out();
  });
}

}  // namespace
}  // namespace cuactor::test::graph_arena_tests
