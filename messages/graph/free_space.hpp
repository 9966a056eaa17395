#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

namespace cuactor::detail {

/// The parts of a graph's arena whose temporaries have had their last use. Each block remembers its
/// last tenant, since another branch may still be running beside that.
class FreeSpace {
 public:
  struct Block {
    std::size_t end;
    /// An index of the graph's buffers.
    std::size_t tenant;
    /// That of the tenant's last use.
    std::size_t branch;
  };
  /// By where they begin.
  using Blocks = std::map<std::size_t, Block>;
  /// The size and the beginning of each hole: a stretch of blocks without a gap.
  using Holes = std::set<std::pair<std::size_t, std::size_t>>;

  [[nodiscard]] const Blocks& blocks() const { return blocks_; }
  [[nodiscard]] const Holes& holes() const { return holes_by_size_; }
  /// Where the branch's smallest block with room for `bytes` begins.
  [[nodiscard]] std::optional<std::size_t> best_of_branch(std::size_t branch,
                                                          std::size_t bytes) const;

  void give(std::size_t begin, const Block& block);
  /// `begin` is that of a block, and nothing up to `end` is in use.
  void take(std::size_t begin, std::size_t end);

 private:
  /// The end of each hole, by where it begins.
  using HoleEnds = std::map<std::size_t, std::size_t>;

  void add_block(std::size_t begin, const Block& block);
  void add_hole(std::size_t begin, std::size_t end);
  /// Gives its beginning and end.
  std::pair<std::size_t, std::size_t> remove_hole(HoleEnds::iterator hole);

  Blocks blocks_;
  /// The branch, size and beginning of each block.
  std::set<std::tuple<std::size_t, std::size_t, std::size_t>> blocks_by_branch_;
  HoleEnds holes_;
  Holes holes_by_size_;
};

}  // namespace cuactor::detail
