#include <iterator>
#include <span>
#include <utility>

#include <cuactor/kernels/core/plan_cache.hpp>

namespace cuactor::detail {
namespace {

template <class Range>
void append(std::string& key, const Range& values) {
  const auto bytes = std::as_bytes(std::span(values.begin(), values.end()));
  key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

}  // namespace

void write_plan_key(std::string& key, std::size_t stream, const Kernel& kernel,
                    const Arguments& arguments) {
  key.clear();
  append(key, std::array{stream, reinterpret_cast<std::size_t>(&kernel), arguments.tensors.size()});
  for (const TensorView& tensor : arguments.tensors) {
    key += static_cast<char>(tensor.present);
    if (tensor.present) {
      key += {static_cast<char>(tensor.dtype), static_cast<char>(tensor.alignment()),
              static_cast<char>(tensor.rank())};
      append(key, tensor.shape);
      append(key, tensor.strides);
    }
  }
  append(key, arguments.parameter_bytes);
}

std::shared_ptr<Plan> PlanCache::find(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) {
    return nullptr;
  }
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->plan;
}

void PlanCache::insert(std::string key, std::shared_ptr<Plan> plan) {
  std::list<Entry> evicted;  // Destroyed after the lock is released, since that may be slow.
  const std::scoped_lock lock(mutex_);
  if (index_.contains(key)) {
    return;
  }
  entries_.push_front({std::move(key), std::move(plan)});
  index_.emplace(entries_.front().key, entries_.begin());
  if (entries_.size() > capacity_) {
    index_.erase(entries_.back().key);
    evicted.splice(evicted.begin(), entries_, std::prev(entries_.end()));
  }
}

void PlanCache::clear() {
  std::list<Entry> evicted;
  const std::scoped_lock lock(mutex_);
  index_.clear();
  evicted.swap(entries_);
}

std::size_t PlanCache::size() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

}  // namespace cuactor::detail
