#include <algorithm>
#include <utility>

#include <cuactor/testing/pending_requests.hpp>

namespace cuactor::detail {

bool PendingRequest::is_ending() const {
  return box == nullptr || generation->phase() >= Phase::cancelling;
}

// As with a real build, a deadline or a stop token ends the wait.
bool PendingRequest::awaits_plan() const {
  return fault == testing::Fault::slow_plan && box != nullptr && ran == 0 && box->status();
}

PendingRequest& PendingRequests::add(PendingRequest item) {
  const Position position = item.position;
  return streams_[position.stream].emplace(position.sequence, std::move(item)).first->second;
}

PendingRequest* PendingRequests::find(Position position) {
  const auto stream = streams_.find(position.stream);
  if (stream == streams_.end()) {
    return nullptr;
  }
  const auto found = stream->second.find(position.sequence);
  return found == stream->second.end() ? nullptr : &found->second;
}

void PendingRequests::remove(Position position) {
  BySequence& items = streams_.at(position.stream);
  items.erase(position.sequence);
  if (items.empty()) {
    streams_.erase(position.stream);
  }
}

std::vector<PendingRequest*> PendingRequests::all() {
  std::vector<PendingRequest*> all;
  for (auto& [stream, items] : streams_) {
    for (auto& [sequence, item] : items) {
      all.push_back(&item);
    }
  }
  std::ranges::sort(all, {}, &PendingRequest::sent);
  return all;
}

std::vector<PendingRequest*> PendingRequests::fronts() {
  std::vector<PendingRequest*> fronts;
  fronts.reserve(streams_.size());
  for (auto& [stream, items] : streams_) {
    fronts.push_back(&items.begin()->second);
  }
  std::ranges::sort(fronts, {}, &PendingRequest::sent);
  return fronts;
}

std::vector<PendingRequest*> PendingRequests::oldest(const SubmitQueue& stream, std::size_t most) {
  std::vector<PendingRequest*> oldest;
  if (const auto found = streams_.find(&stream); found != streams_.end()) {
    BySequence& items = found->second;
    for (auto next = items.begin(); next != items.end() && oldest.size() < most; ++next) {
      oldest.push_back(&next->second);
    }
  }
  return oldest;
}

std::size_t PendingRequests::count(const SubmitQueue& stream) const {
  const auto found = streams_.find(&stream);
  return found == streams_.end() ? 0 : found->second.size();
}

bool PendingRequests::has_settled(Position position) const {
  const auto found = streams_.find(position.stream);
  return found == streams_.end() || found->second.begin()->first > position.sequence;
}

bool PendingRequests::is_next(const PendingRequest& item) const {
  return has_settled({item.position.stream, item.position.sequence - 1}) &&
         std::ranges::all_of(item.dependencies,
                             [this](Position other) { return has_settled(other); });
}

const PendingRequest* PendingRequests::obstacle(const PendingRequest& item) const {
  std::map<const SubmitQueue*, std::uint64_t> seen;
  std::vector<Position> unseen = item.dependencies;
  unseen.push_back({item.position.stream, item.position.sequence - 1});
  while (!unseen.empty()) {
    const Position last = unseen.back();
    unseen.pop_back();
    if (has_settled(last)) {
      continue;
    }
    const BySequence& items = streams_.at(last.stream);
    std::uint64_t& reached = seen[last.stream];
    for (auto next = items.upper_bound(reached);
         next != items.end() && next->first <= last.sequence; ++next) {
      const PendingRequest& earlier = next->second;
      if (earlier.is_kept_back()) {
        return &earlier;
      }
      reached = next->first;
      unseen.insert(unseen.end(), earlier.dependencies.begin(), earlier.dependencies.end());
    }
  }
  return item.awaits_plan() ? &item : nullptr;
}

bool PendingRequests::is_quiet() {
  return std::ranges::none_of(fronts(), [this](const PendingRequest* item) {
    return item->is_ending() || (!item->is_kept_back() && is_next(*item));
  });
}

}  // namespace cuactor::detail
