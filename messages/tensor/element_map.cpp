#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include <cuactor/messages/tensor/element_map.hpp>
#include <cuactor/messages/tensor/runs.hpp>

namespace cuactor::detail {
namespace {

/// Those of a leaf's pieces that lie in one word.
template <class Pieces>
auto pieces_in(Pieces& pieces, std::uint64_t word) {
  return std::ranges::equal_range(pieces, word, {},
                                  [](const auto& piece) -> std::uint64_t { return piece.word; });
}

}  // namespace

/// Calls `visit(index, range)` for each child that holds some of `region`.
template <class Visit>
void ElementMap::for_each_child(Range range, const Runs& region, const Visit& visit) {
  const std::int64_t size = range.size / fan_out;
  for (std::int64_t next = region.from(range.begin).begin; next < range.begin + range.size;) {
    const std::int64_t index = (next - range.begin) / size;
    const Range child{.begin = range.begin + (index * size), .size = size};
    visit(static_cast<std::size_t>(index), child);
    next = region.from(child.begin + size).begin;
  }
}

/// Calls `visit(word, bits)` for each word of a leaf that holds some of `region`.
template <class Visit>
void ElementMap::for_each_word(Range leaf, const Runs& region, const Visit& visit) {
  std::array<std::uint64_t, leaf_size / 64> words{};
  for (Run run = region.from(leaf.begin); run.begin < leaf.begin + leaf_size;) {
    const auto first = static_cast<std::size_t>(run.begin - leaf.begin);
    const std::int64_t length = std::min(run.end - run.begin, 64 - (run.begin % 64));
    words[first / 64] |= (UINT64_MAX >> (64 - length)) << (first % 64);
    run = region.from(run.begin + length);
  }
  for (std::size_t word = 0; word < words.size(); ++word) {
    if (words[word] != 0) {
      visit(word, words[word]);
    }
  }
}

bool ElementMap::covers(const Runs& region, Range range) {
  const Run run = region.from(range.begin);
  return run.begin == range.begin && run.end >= range.begin + range.size;
}

ElementMap::Label ElementMap::lowest_in(const Layout& region) const {
  Label lowest = none;
  Runs::split(region, [&](const Runs& part) {
    if (part.from(0).begin < size_) {
      lower_to(lowest, root_, {.begin = 0, .size = size_}, part);
    }
  });
  return lowest;
}

void ElementMap::lower_to(Label& lowest, const Node& node, Range range, const Runs& region) {
  if (node.lowest >= lowest) {
    return;
  }
  if (node.is_uniform() || covers(region, range)) {
    lowest = node.lowest;
  } else if (range.size > leaf_size) {
    for_each_child(range, region, [&](std::size_t index, Range child) {
      lower_to(lowest, node.children[index], child, region);
    });
  } else {
    for_each_word(range, region, [&](std::uint64_t word, std::uint64_t bits) {
      for (const Piece& piece : pieces_in(node.pieces, word)) {
        if ((piece.bits & bits) != 0 && piece.label < lowest) {
          lowest = piece.label;
        }
      }
    });
  }
}

std::vector<ElementMap::Label> ElementMap::assign(const Layout& region, Label label) {
  for (; label != none && size_ < region.offset + region.extent(); size_ *= fan_out) {
    if (!empty()) {
      Node parent{.lowest = root_.lowest, .children = std::vector<Node>(fan_out)};
      parent.children.front() = std::move(root_);
      root_ = std::move(parent);
    }
  }
  Runs::split(region, [&](const Runs& part) {
    if (part.from(0).begin < size_) {
      assign_in(root_, {.begin = 0, .size = size_}, part, label);
    }
  });
  return std::exchange(vanished_, {});
}

void ElementMap::assign_in(Node& node, Range range, const Runs& region, Label label) {
  if (node.is_uniform() && node.lowest == label) {
    return;
  }
  if (covers(region, range)) {
    add(label, range.size);
    remove_all(node, range.size);
    node = Node{.lowest = label};
  } else if (range.size > leaf_size) {
    assign_in_children(node, range, region, label);
  } else {
    assign_in_leaf(node, range, region, label);
  }
}

void ElementMap::assign_in_children(Node& node, Range range, const Runs& region, Label label) {
  if (node.is_uniform()) {
    node.children.resize(fan_out, Node{.lowest = node.lowest});
  }
  for_each_child(range, region, [&](std::size_t index, Range child) {
    assign_in(node.children[index], child, region, label);
  });
  node.lowest = none;
  bool are_alike = true;
  for (const Node& child : node.children) {
    node.lowest = std::min(node.lowest, child.lowest);
    are_alike = are_alike && child.lowest == label && child.is_uniform();
  }
  if (are_alike) {
    node = Node{.lowest = label};
  }
}

void ElementMap::assign_in_leaf(Node& leaf, Range range, const Runs& region, Label label) {
  std::vector<Piece>& pieces = leaf.pieces;
  if (leaf.is_uniform() && leaf.lowest != none) {
    for (std::uint64_t word = 0; word < leaf_size / 64; ++word) {
      pieces.push_back({.bits = UINT64_MAX, .label = leaf.lowest, .word = word});
    }
  }
  bool may_have_risen = false;
  for_each_word(range, region, [&](std::uint64_t word, std::uint64_t bits) {
    add(label, std::popcount(bits));
    const auto old = pieces_in(pieces, word);
    Piece assigned{.bits = bits, .label = label, .word = word};
    auto kept = old.begin();
    for (Piece piece : old) {
      remove(piece.label, std::popcount(piece.bits & bits));
      piece.bits &= ~bits;
      if (piece.label == label) {
        assigned.bits |= piece.bits;
      } else if (piece.bits != 0) {
        *kept++ = piece;
      } else if (piece.label == leaf.lowest) {
        may_have_risen = true;
      }
    }
    kept = pieces.erase(kept, old.end());
    if (label != none) {
      pieces.insert(kept, assigned);
    }
  });

  leaf.lowest = std::min(leaf.lowest, label);
  if (may_have_risen) {
    leaf.lowest = none;
    for (const Piece& piece : pieces) {
      leaf.lowest = std::min(leaf.lowest, Label{piece.label});
    }
  }
  const auto is_full = [&](Piece piece) {
    return piece.bits == UINT64_MAX && piece.label == label;
  };
  if (pieces.empty() || (pieces.size() == leaf_size / 64 && std::ranges::all_of(pieces, is_full))) {
    leaf = Node{.lowest = label};
  }
}

void ElementMap::add(Label label, std::int64_t elements) {
  if (label != none) {
    counts_[label] += elements;
  }
}

void ElementMap::remove(Label label, std::int64_t elements) {
  if (label == none || elements <= 0) {
    return;
  }
  counts_[label] -= elements;
  if (counts_[label] == 0) {
    counts_.erase(label);
    vanished_.push_back(label);
  }
}

void ElementMap::remove_all(const Node& node, std::int64_t size) {
  if (node.is_uniform()) {
    remove(node.lowest, size);
  }
  for (const Node& child : node.children) {
    remove_all(child, size / fan_out);
  }
  for (const Piece& piece : node.pieces) {
    remove(piece.label, std::popcount(piece.bits));
  }
}

}  // namespace cuactor::detail
