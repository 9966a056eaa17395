#include <span>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/models/run/segment_cache.hpp>

namespace cuactor::detail::ir {

std::string segment_key(const Graph& graph, std::size_t start, const RunValues& live) {
  std::string key;
  const auto append = [&key](std::uint64_t number) {
    key.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  append(reinterpret_cast<std::uintptr_t>(&graph));
  append(start);
  for (const auto& [id, value] : live) {
    append(id);
    key += {static_cast<char>(value->dtype), static_cast<char>(value->is_known),
            static_cast<char>(value->shape.size())};
    for (const std::int64_t size : value->shape) {
      append(static_cast<std::uint64_t>(size));
    }
    if (value->is_known) {
      const std::span<const std::byte> bytes = value->host->bytes();
      key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }
  }
  return key;
}

SegmentRef SegmentCache::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const SegmentRef* found = made_.find(key);
  return found == nullptr ? nullptr : *found;
}

SegmentRef SegmentCache::find_or_make(const std::string& key,
                                      const std::function<CachedSegment()>& make) {
  std::unique_lock lock(mutex_);
  if (const SegmentRef* found = made_.find(key)) {
    return *found;
  }
  if (const auto other = being_made_.find(key); other != being_made_.end()) {
    const Future<SegmentRef> theirs = other->second;
    lock.unlock();
    // Not `get` alone, which in a test that shuffles would wait for the device's work instead.
    Futures::shared_state(theirs)->block();
    return theirs.get().value();
  }
  Promise<SegmentRef> promise(nullptr);
  being_made_.emplace(key, Futures::of(promise));
  const std::uint64_t id = ++ids_;
  lock.unlock();

  const Result<SegmentRef> made = guarded([&]() -> Result<SegmentRef> {
    auto segment = std::make_shared<CachedSegment>(make());
    segment->id = id;
    return SegmentRef(std::move(segment));
  });

  lock.lock();
  being_made_.erase(key);
  const auto evicted = made ? made_.insert(key, *made) : decltype(made_)::Entries{};
  lock.unlock();
  promise.settle(made);
  return made.value();
}

}  // namespace cuactor::detail::ir
