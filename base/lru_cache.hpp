#pragma once

#include <cstddef>
#include <functional>
#include <iterator>
#include <list>
#include <unordered_map>
#include <utility>

namespace cuactor::detail {

/// A map of bounded size, from which the least recently used entry goes first. Not thread-safe.
///
/// Destroying a plan or a module can wait for the GPU. So entries are never destroyed here: they
/// are handed to the caller, who can drop them after releasing its lock.
template <class Key, class Value>
class LruCache {
 public:
  struct Entry {
    const Key key;
    Value value;
  };
  using Entries = std::list<Entry>;

  explicit LruCache(std::size_t capacity) : capacity_(capacity) {}
  LruCache(LruCache&&) noexcept = default;
  LruCache& operator=(LruCache&&) noexcept = default;
  ~LruCache() = default;

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] bool is_full() const { return size() >= capacity_; }
  /// The latest used first.
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }

  /// Null if there is none. The entry counts as used.
  Value* find(const Key& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) {
      return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->value;
  }

  /// The same, but it does not count as a use.
  Value* peek(const Key& key) {
    const auto found = index_.find(key);
    return found == index_.end() ? nullptr : &found->second->value;
  }

  /// Gives what had to go: the oldest entry, or the new one if the key has a value already.
  Entries insert(Key key, Value value) {
    Entries added;
    added.push_back({std::move(key), std::move(value)});
    if (!index_.emplace(added.front().key, added.begin()).second) {
      return added;
    }
    entries_.splice(entries_.begin(), added);
    return size() > capacity_ ? take_oldest() : Entries{};
  }

  /// Only if there is one.
  Entries take_oldest() {
    Entries taken;
    move_to(taken, std::prev(entries_.end()));
    return taken;
  }

  /// Takes the entries for which `matches(value)` holds.
  template <class Matches>
  Entries take_if(const Matches& matches) {
    Entries taken;
    for (auto next = entries_.begin(); next != entries_.end();) {
      if (const auto entry = next++; matches(entry->value)) {
        move_to(taken, entry);
      }
    }
    return taken;
  }

  Entries take_all() {
    index_.clear();
    return std::exchange(entries_, {});
  }

 private:
  using Place = typename Entries::iterator;

  void move_to(Entries& taken, Place entry) {
    index_.erase(entry->key);
    taken.splice(taken.end(), entries_, entry);
  }

  std::size_t capacity_;
  Entries entries_;
  std::unordered_map<std::reference_wrapper<const Key>, Place, std::hash<Key>, std::equal_to<Key>>
      index_;
};

}  // namespace cuactor::detail
