#include <algorithm>

#include <cuactor/messages/graph/happens_before.hpp>

namespace cuactor::detail {

HappensBefore::HappensBefore(const GraphDefinition& definition)
    : nodes_(&definition.nodes), clocks_(definition.nodes.size()) {
  while ((std::size_t{1} << height_) < definition.branches) {
    ++height_;
  }
  std::vector<Trie> latest_clocks(definition.branches);
  for (std::size_t node = 0; node < clocks_.size(); ++node) {
    Trie& clock = clocks_[node] = latest_clocks[branch_of(node)];
    for (const std::size_t earlier : definition.nodes[node].after) {
      if (!(*this)(earlier, node)) {
        clock =
            enter(merge(clock, clocks_[earlier], height_, node, earlier), height_, node, earlier);
      }
    }
    latest_clocks[branch_of(node)] = clock;
  }
}

bool HappensBefore::operator()(std::size_t first, std::size_t second) const {
  const std::size_t branch = branch_of(first);
  if (first >= second || branch == branch_of(second)) {
    return first < second;
  }
  Trie trie = clocks_[second];
  for (unsigned height = height_; height > 0 && trie != 0; --height) {
    trie = forks_[trie].halves[(branch >> (height - 1)) % 2];
  }
  return first < trie;
}

HappensBefore::Trie HappensBefore::make_fork(const std::array<Trie, 2>& halves, std::size_t node) {
  forks_.push_back({.halves = halves, .made_for = node});
  return forks_.size() - 1;
}

// An entry for a clock's own branch may be out of date or missing, and is never looked at.
HappensBefore::Trie HappensBefore::merge(Trie own, Trie other, unsigned height, std::size_t node,
                                         std::size_t earlier) {
  if (height == 0 || own == other || own == 0 || other == 0) {
    return std::max(own, other);
  }
  const Fork ours = forks_[own];
  const Fork theirs = forks_[other];
  if ((*this)(theirs.made_for, node)) {
    return own;
  }
  if ((*this)(ours.made_for, earlier)) {
    return other;
  }
  const std::array halves{merge(ours.halves[0], theirs.halves[0], height - 1, node, earlier),
                          merge(ours.halves[1], theirs.halves[1], height - 1, node, earlier)};
  return halves == ours.halves ? own : halves == theirs.halves ? other : make_fork(halves, node);
}

HappensBefore::Trie HappensBefore::enter(Trie own, unsigned height, std::size_t node,
                                         std::size_t earlier) {
  if (height == 0) {
    return earlier + 1;
  }
  std::array<Trie, 2> halves = forks_[own].halves;
  Trie& half = halves[(branch_of(earlier) >> (height - 1)) % 2];
  half = enter(half, height - 1, node, earlier);
  return make_fork(halves, node);
}

}  // namespace cuactor::detail
