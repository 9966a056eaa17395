#include <iterator>

#include <cuactor/messages/graph/free_space.hpp>

namespace cuactor::detail {

std::optional<std::size_t> FreeSpace::best_of_branch(std::size_t branch, std::size_t bytes) const {
  const auto found = blocks_by_branch_.lower_bound({branch, bytes, 0});
  if (found == blocks_by_branch_.end() || std::get<0>(*found) != branch) {
    return std::nullopt;
  }
  return std::get<2>(*found);
}

void FreeSpace::give(std::size_t begin, const Block& block) {
  add_block(begin, block);
  std::size_t end = block.end;
  if (const auto above = holes_.find(end); above != holes_.end()) {
    end = remove_hole(above).second;
  }
  if (const auto next = holes_.lower_bound(begin);
      next != holes_.begin() && std::prev(next)->second == begin) {
    begin = remove_hole(std::prev(next)).first;
  }
  add_hole(begin, end);
}

void FreeSpace::take(std::size_t begin, std::size_t end) {
  const auto [hole_begin, hole_end] = remove_hole(std::prev(holes_.upper_bound(begin)));
  add_hole(hole_begin, begin);
  add_hole(end, hole_end);
  for (auto next = blocks_.find(begin); next != blocks_.end() && next->first < end;) {
    const auto [start, block] = *next;
    blocks_by_branch_.erase({block.branch, block.end - start, start});
    next = blocks_.erase(next);
    if (end < block.end) {
      add_block(end, block);
    }
  }
}

void FreeSpace::add_block(std::size_t begin, const Block& block) {
  blocks_.emplace(begin, block);
  blocks_by_branch_.emplace(block.branch, block.end - begin, begin);
}

void FreeSpace::add_hole(std::size_t begin, std::size_t end) {
  if (begin < end) {
    holes_.emplace(begin, end);
    holes_by_size_.emplace(end - begin, begin);
  }
}

std::pair<std::size_t, std::size_t> FreeSpace::remove_hole(HoleEnds::iterator hole) {
  const auto [begin, end] = *hole;
  holes_by_size_.erase({end - begin, begin});
  holes_.erase(hole);
  return {begin, end};
}

}  // namespace cuactor::detail
