#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include <cuactor/base/layout.hpp>

namespace cuactor::detail {

class Runs;

/// Gives some of a buffer's elements a number, their label, and finds the lowest label in a region.
///
/// A buffer may hold thousands of labelled regions, interleaved like the columns of a matrix, and a
/// call must not look at each. So this is a radix tree over the elements. A node whose elements are
/// all alike has no children, and every node knows the lowest label below it. A call takes time for
/// the runs of its own region at most, and skips those that fall into such a node.
class ElementMap {
 public:
  using Label = std::uint64_t;
  /// What an element without a label has. Every label is lower.
  static constexpr Label none = (Label{1} << 56U) - 1;

  /// Gives the labels that this took from their last element.
  std::vector<Label> assign(const Layout& region, Label label);
  [[nodiscard]] Label lowest_in(const Layout& region) const;
  [[nodiscard]] bool empty() const { return root_.lowest == none; }

 private:
  static constexpr std::int64_t fan_out = 8;
  static constexpr std::int64_t leaf_size = 1024;

  /// Those of 64 neighbouring elements that have one label.
  struct Piece {
    std::uint64_t bits;
    Label label : 56;
    /// Which 64 of its leaf.
    std::uint64_t word : 8;
  };
  /// Without children or pieces it is uniform: all its elements have `lowest`.
  struct Node {
    Label lowest = none;
    std::vector<Node> children{};
    /// Only in a leaf. They are sorted by word, and none is empty or has `none`.
    std::vector<Piece> pieces{};

    [[nodiscard]] bool is_uniform() const { return children.empty() && pieces.empty(); }
  };
  /// The elements that a node stands for.
  struct Range {
    std::int64_t begin;
    std::int64_t size;
  };

  template <class Visit>
  static void for_each_child(Range range, const Runs& region, const Visit& visit);
  template <class Visit>
  static void for_each_word(Range leaf, const Runs& region, const Visit& visit);
  static bool covers(const Runs& region, Range range);
  static void lower_to(Label& lowest, const Node& node, Range range, const Runs& region);

  /// These need `region` to have an element in `range`.
  void assign_in(Node& node, Range range, const Runs& region, Label label);
  void assign_in_children(Node& node, Range range, const Runs& region, Label label);
  void assign_in_leaf(Node& leaf, Range range, const Runs& region, Label label);
  /// These keep `counts_`. A label that stays must be added before it is removed.
  void add(Label label, std::int64_t elements);
  void remove(Label label, std::int64_t elements);
  void remove_all(const Node& node, std::int64_t size);

  Node root_;
  /// The root's. It grows on demand.
  std::int64_t size_ = leaf_size;
  /// How many elements have each label.
  std::unordered_map<Label, std::int64_t> counts_;
  /// What the running `assign` is going to give.
  std::vector<Label> vanished_;
};

}  // namespace cuactor::detail
