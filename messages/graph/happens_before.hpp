#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include <cuactor/messages/graph/graph_definition.hpp>

namespace cuactor::detail {

/// Says whether one node of a graph has always finished before another starts.
///
/// Each node has a vector clock: for every other branch, the latest node there that it follows.
/// Plain vectors would take memory for nodes times branches. So a clock is a binary trie over the
/// branches, which shares all that did not change with the clocks that it was made from.
class HappensBefore {
 public:
  /// `definition` must outlive it.
  explicit HappensBefore(const GraphDefinition& definition);

  /// The arguments are indices of nodes. No node happens before itself.
  bool operator()(std::size_t first, std::size_t second) const;

 private:
  /// Part of a clock, for 2^height branches. At height zero it is one more than a node's index, and
  /// above that an index into `forks_`. Zero always means that nothing is followed.
  using Trie = std::size_t;
  struct Fork {
    std::array<Trie, 2> halves{};
    /// The node for whose clock it was made. What follows that node knows all that it says.
    std::size_t made_for = 0;
  };

  [[nodiscard]] std::size_t branch_of(std::size_t node) const { return (*nodes_)[node].branch; }
  Trie make_fork(const std::array<Trie, 2>& halves, std::size_t node);
  /// The later of each entry, from parts of the clocks of `node` and of `earlier`.
  Trie merge(Trie own, Trie other, unsigned height, std::size_t node, std::size_t earlier);
  /// `own`, with `earlier` as the entry for its branch.
  Trie enter(Trie own, unsigned height, std::size_t node, std::size_t earlier);

  const std::vector<GraphNode>* nodes_;
  unsigned height_ = 0;
  std::vector<Fork> forks_{Fork{}};
  /// By node.
  std::vector<Trie> clocks_;
};

}  // namespace cuactor::detail
