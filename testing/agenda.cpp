#include <algorithm>
#include <utility>

#include <cuactor/testing/agenda.hpp>

namespace cuactor::detail {

bool Item::is_ending() const {
  return box == nullptr || generation->phase() >= Phase::cancelling;
}

// As with a real build, a deadline or a stop token ends the wait.
bool Item::awaits_plan() const {
  return fault == testing::Fault::slow_plan && box != nullptr && ran == 0 && box->status();
}

Item& Agenda::add(Item item) {
  const Position position = item.position;
  return streams_[position.stream].emplace(position.sequence, std::move(item)).first->second;
}

Item* Agenda::find(Position position) {
  const auto stream = streams_.find(position.stream);
  if (stream == streams_.end()) {
    return nullptr;
  }
  const auto found = stream->second.find(position.sequence);
  return found == stream->second.end() ? nullptr : &found->second;
}

void Agenda::remove(Position position) {
  Items& items = streams_.at(position.stream);
  items.erase(position.sequence);
  if (items.empty()) {
    streams_.erase(position.stream);
  }
}

std::vector<Item*> Agenda::all() {
  std::vector<Item*> all;
  for (auto& [stream, items] : streams_) {
    for (auto& [sequence, item] : items) {
      all.push_back(&item);
    }
  }
  std::ranges::sort(all, {}, &Item::sent);
  return all;
}

std::vector<Item*> Agenda::fronts() {
  std::vector<Item*> fronts;
  fronts.reserve(streams_.size());
  for (auto& [stream, items] : streams_) {
    fronts.push_back(&items.begin()->second);
  }
  std::ranges::sort(fronts, {}, &Item::sent);
  return fronts;
}

std::vector<Item*> Agenda::oldest(const Intake& stream, std::size_t most) {
  std::vector<Item*> oldest;
  if (const auto found = streams_.find(&stream); found != streams_.end()) {
    Items& items = found->second;
    for (auto next = items.begin(); next != items.end() && oldest.size() < most; ++next) {
      oldest.push_back(&next->second);
    }
  }
  return oldest;
}

std::size_t Agenda::count(const Intake& stream) const {
  const auto found = streams_.find(&stream);
  return found == streams_.end() ? 0 : found->second.size();
}

bool Agenda::has_settled(Position position) const {
  const auto found = streams_.find(position.stream);
  return found == streams_.end() || found->second.begin()->first > position.sequence;
}

bool Agenda::is_next(const Item& item) const {
  return has_settled({item.position.stream, item.position.sequence - 1}) &&
         std::ranges::all_of(item.dependencies,
                             [this](Position other) { return has_settled(other); });
}

const Item* Agenda::obstacle(const Item& item) const {
  std::map<const Intake*, std::uint64_t> seen;
  std::vector<Position> unseen = item.dependencies;
  unseen.push_back({item.position.stream, item.position.sequence - 1});
  while (!unseen.empty()) {
    const Position last = unseen.back();
    unseen.pop_back();
    if (has_settled(last)) {
      continue;
    }
    const Items& items = streams_.at(last.stream);
    std::uint64_t& reached = seen[last.stream];
    for (auto next = items.upper_bound(reached);
         next != items.end() && next->first <= last.sequence; ++next) {
      const Item& earlier = next->second;
      if (earlier.is_kept_back()) {
        return &earlier;
      }
      reached = next->first;
      unseen.insert(unseen.end(), earlier.dependencies.begin(), earlier.dependencies.end());
    }
  }
  return item.awaits_plan() ? &item : nullptr;
}

bool Agenda::is_quiet() {
  return std::ranges::none_of(fronts(), [this](const Item* item) {
    return item->is_ending() || (!item->is_kept_back() && is_next(*item));
  });
}

}  // namespace cuactor::detail
