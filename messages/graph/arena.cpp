// A graph may have tens of thousands of temporaries, too many to compare each with all others. So
// they are placed as an allocator would: in the order of the nodes, each takes the best-fitting
// hole at its first use, and gives it back after its last.
//
// Branches run side by side, so a free block serves only a temporary that follows the block's last
// tenant. With hundreds of branches most blocks fail that test. The search is therefore bounded,
// and where it finds nothing the arena grows, which is always safe.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include <cuactor/messages/graph/arena.hpp>
#include <cuactor/messages/graph/free_space.hpp>
#include <cuactor/messages/graph/happens_before.hpp>

namespace cuactor::detail {
namespace {

/// Indices of nodes. Both are empty for a buffer that needs no room in the arena.
struct Lifetime {
  /// Every use is one of these, or follows one. The earliest in the recording is at the front.
  std::vector<std::size_t> first{};
  /// Every use is one of these, or precedes one. The latest is at the front. Empty for a download,
  /// which is read after the graph has ended.
  std::vector<std::size_t> last{};
};

/// The first of `uses`, and of the others each branch's first unless `is_implied(front, use)`.
template <class Implied>
std::vector<std::size_t> outermost(const GraphDefinition& definition,
                                   const std::vector<std::size_t>& uses,
                                   const Implied& is_implied) {
  std::vector<std::size_t> kept;
  std::set<std::size_t> branches;
  for (const std::size_t use : uses) {
    if (branches.insert(definition.nodes[use].branch).second &&
        (kept.empty() || !is_implied(kept.front(), use))) {
      kept.push_back(use);
    }
  }
  return kept;
}

std::vector<Lifetime> find_lifetimes(const GraphDefinition& definition,
                                     const HappensBefore& happens_before) {
  std::vector<std::vector<std::size_t>> uses(definition.buffers.size());
  for (std::size_t node = 0; node < definition.nodes.size(); ++node) {
    definition.nodes[node].for_each_use([&](const GraphNode::Use& use, const TensorView& /*view*/) {
      if (const GraphBuffer& buffer = definition.buffers[use.buffer];
          !buffer.storage && buffer.bytes > 0) {
        uses[use.buffer].push_back(node);
      }
    });
  }
  const auto happens_after = [&](std::size_t later, std::size_t earlier) {
    return happens_before(earlier, later);
  };
  std::vector<Lifetime> lifetimes(uses.size());
  for (std::size_t buffer = 0; buffer < uses.size(); ++buffer) {
    lifetimes[buffer].first = outermost(definition, uses[buffer], happens_before);
    std::ranges::reverse(uses[buffer]);
    lifetimes[buffer].last = outermost(definition, uses[buffer], happens_after);
  }
  for (const GraphDownload& download : definition.downloads) {
    lifetimes[download.buffer].last.clear();
  }
  return lifetimes;
}

class ArenaPlanner {
 public:
  explicit ArenaPlanner(GraphDefinition& definition)
      : definition_(&definition),
        happens_before_(definition),
        lifetimes_(find_lifetimes(definition, happens_before_)) {}

  void place_all() {
    std::size_t& top = definition_->arena_bytes;
    top = aligned_room(definition_->rounds * sizeof(Reseeding));
    std::vector<std::vector<std::size_t>> beginning(definition_->nodes.size());
    std::vector<std::vector<std::size_t>> ending(definition_->nodes.size());
    for (std::size_t buffer = 0; buffer < lifetimes_.size(); ++buffer) {
      if (!lifetimes_[buffer].first.empty()) {
        beginning[lifetimes_[buffer].first.front()].push_back(buffer);
      }
      if (!lifetimes_[buffer].last.empty()) {
        ending[lifetimes_[buffer].last.front()].push_back(buffer);
      }
    }
    for (std::size_t node = 0; node < beginning.size(); ++node) {
      for (const std::size_t buffer : beginning[node]) {
        const std::size_t place = definition_->buffers[buffer].place = find_place(buffer);
        if (place < top) {
          free_.take(place, place + room_of(buffer));
        }
        top = std::max(top, aligned_room(place + room_of(buffer)));
        if (top == beyond_any_device) {
          return;  // The arena's allocation is going to fail.
        }
      }
      for (const std::size_t buffer : ending[node]) {
        const std::size_t place = definition_->buffers[buffer].place;
        free_.give(place, {.end = place + room_of(buffer),
                           .tenant = buffer,
                           .branch = definition_->nodes[node].branch});
      }
    }
  }

 private:
  using Place = std::optional<std::size_t>;

  /// The searches' budget, in comparisons of two nodes. What a temporary leaves is saved for later.
  static constexpr std::int64_t first_credit = 1 << 14;
  static constexpr std::int64_t credit_per_temporary = 64;

  [[nodiscard]] std::size_t room_of(std::size_t buffer) const {
    return aligned_room(definition_->buffers[buffer].bytes);
  }

  bool may_succeed(std::size_t tenant, std::size_t buffer) {
    return std::ranges::all_of(lifetimes_[tenant].last, [&](std::size_t last) {
      return std::ranges::all_of(lifetimes_[buffer].first, [&](std::size_t first) {
        --credit_;
        return happens_before_(last, first);
      });
    });
  }

  std::size_t find_place(std::size_t buffer) {
    credit_ += credit_per_temporary + std::ssize(lifetimes_[buffer].last);
    const std::int64_t reserve = credit_ / 2;
    Place place = in_best_hole(buffer, reserve);
    if (!place && credit_ <= reserve) {  // That search was cut short.
      place = in_block_of_near_branch(buffer);
      place = place ? place : in_next_blocks(buffer);
    }
    return place ? *place : at_top(buffer);
  }

  Place in_best_hole(std::size_t buffer, std::int64_t reserve) {
    for (auto hole = free_.holes().lower_bound({room_of(buffer), 0});
         hole != free_.holes().end() && credit_ > reserve; ++hole) {
      auto [bytes, position] = *hole;
      if (const Place place = scan(buffer, position, position + bytes, reserve)) {
        return place;
      }
    }
    return std::nullopt;
  }

  /// What the node's own branch has freed, or one that it directly follows, is likeliest to serve.
  Place in_block_of_near_branch(std::size_t buffer) {
    const GraphNode& node = definition_->nodes[lifetimes_[buffer].first.front()];
    for (const std::size_t earlier : node.after) {
      const Place place = free_.best_of_branch(definition_->nodes[earlier].branch, room_of(buffer));
      if (place && credit_ > 0 && may_succeed(free_.blocks().at(*place).tenant, buffer)) {
        return place;
      }
    }
    return std::nullopt;
  }

  /// Next fit: it goes on where it last stopped, so that in time every block gets its turn.
  Place in_next_blocks(std::size_t buffer) {
    if (free_.blocks().lower_bound(next_fit_) == free_.blocks().end()) {
      next_fit_ = 0;
    }
    return scan(buffer, next_fit_, definition_->arena_bytes, credit_ / 2);
  }

  /// Where the arena has to grow least: on the blocks at its end, as far as they serve.
  std::size_t at_top(std::size_t buffer) {
    const std::size_t top = definition_->arena_bytes;
    std::size_t place = top;
    for (auto next = free_.blocks().rbegin();
         next != free_.blocks().rend() && next->second.end == place &&
         top - place < room_of(buffer) && credit_ > 0 && may_succeed(next->second.tenant, buffer);
         ++next) {
      place = next->first;
    }
    return place;
  }

  /// Looks for neighbouring blocks that all serve, from `position`, which it moves on, to `end`.
  /// Once the credit is down to `reserve`, it starts on no further ones.
  Place scan(std::size_t buffer, std::size_t& position, std::size_t end, std::int64_t reserve) {
    std::size_t start = position;
    for (auto next = free_.blocks().lower_bound(position);
         next != free_.blocks().end() && next->first < end; ++next) {
      const auto& [begin, block] = *next;
      start = begin == position ? start : begin;
      if (start == begin && credit_ <= reserve) {
        break;
      }
      position = block.end;
      if (!may_succeed(block.tenant, buffer)) {
        start = position;
      } else if (position - start >= room_of(buffer)) {
        return start;
      }
    }
    return std::nullopt;
  }

  GraphDefinition* definition_;
  HappensBefore happens_before_;
  std::vector<Lifetime> lifetimes_;
  FreeSpace free_;
  std::int64_t credit_ = first_credit;
  std::size_t next_fit_ = 0;
};

}  // namespace

void lay_out_arena(GraphDefinition& definition) {
  ArenaPlanner(definition).place_all();
}

}  // namespace cuactor::detail
