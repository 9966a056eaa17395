#include <algorithm>
#include <optional>
#include <utility>

#include <cuactor/messages/graph/graph_definition.hpp>

namespace cuactor::detail {
namespace {

/// For each branch, one more than the index of a node, or zero for none.
using Frontier = std::vector<std::size_t>;

struct Lifetime {
  /// The nodes that come before every use.
  Frontier before{};
  /// The last uses.
  Frontier last{};

  [[nodiscard]] bool ends_before(const Lifetime& other) const {
    return std::ranges::equal(last, other.before, std::less_equal{});
  }
};

/// Empty for a buffer that is no temporary, or that no node uses.
std::vector<Lifetime> find_lifetimes(const GraphDefinition& definition) {
  std::vector<Lifetime> lifetimes(definition.buffers.size());
  std::vector<Frontier> reached;
  for (const GraphNode& node : definition.nodes) {
    Frontier before(definition.branches);
    for (const std::size_t earlier : node.after) {
      std::ranges::transform(before, reached[earlier], before.begin(), std::ranges::max);
    }
    node.for_each_use([&](const GraphNode::Use& use, const TensorView& /*tensor*/) {
      if (definition.buffers[use.buffer].storage) {
        return;
      }
      Lifetime& lifetime = lifetimes[use.buffer];
      if (lifetime.last.empty()) {
        lifetime = {before, Frontier(definition.branches)};
      }
      std::ranges::transform(lifetime.before, before, lifetime.before.begin(), std::ranges::min);
      lifetime.last[node.branch] = reached.size() + 1;
    });
    before[node.branch] = reached.size() + 1;
    reached.push_back(std::move(before));
  }
  for (const GraphDownload& download : definition.downloads) {
    std::ranges::fill(lifetimes[download.buffer].last, SIZE_MAX);
  }
  return lifetimes;
}

}  // namespace

void link_branches(GraphDefinition& definition) {
  struct Uses {
    std::optional<std::size_t> writer;
    std::vector<std::size_t> readers;
  };
  std::vector<Uses> histories(definition.buffers.size());
  for (std::size_t index = 0; index < definition.nodes.size(); ++index) {
    GraphNode& node = definition.nodes[index];
    const auto follow = [&](std::size_t earlier) {
      if (definition.nodes[earlier].branch != node.branch &&
          std::ranges::find(node.after, earlier) == node.after.end()) {
        node.after.push_back(earlier);
      }
    };
    node.for_each_use([&](const GraphNode::Use& use, const TensorView& /*tensor*/) {
      Uses& history = histories[use.buffer];
      if (history.writer) {
        follow(*history.writer);
      }
      if (use.role.access == Access::read) {
        history.readers.push_back(index);
      } else {
        std::ranges::for_each(history.readers, follow);
        history = {index, {}};
      }
    });
  }
}

void lay_out_arena(GraphDefinition& definition) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(definition);
  const std::size_t start = definition.arena_bytes =
      aligned_room(definition.rounds * sizeof(Reseeding));
  const auto place_of = [&](std::size_t index) { return definition.buffers[index].place; };
  std::vector<std::size_t> placed;  // by their places
  for (std::size_t index = 0; index < definition.buffers.size(); ++index) {
    const Lifetime& lifetime = lifetimes[index];
    if (lifetime.last.empty()) {
      continue;
    }
    GraphBuffer& buffer = definition.buffers[index];
    buffer.place = start;
    for (const std::size_t other : placed) {
      const GraphBuffer& tenant = definition.buffers[other];
      if (tenant.place >= buffer.place + buffer.bytes) {
        break;
      }
      if (!lifetimes[other].ends_before(lifetime) && !lifetime.ends_before(lifetimes[other])) {
        buffer.place = std::max(buffer.place, aligned_room(tenant.place + tenant.bytes));
      }
    }
    placed.insert(std::ranges::upper_bound(placed, buffer.place, {}, place_of), index);
    definition.arena_bytes =
        std::max(definition.arena_bytes, aligned_room(buffer.place + buffer.bytes));
  }
}

}  // namespace cuactor::detail
