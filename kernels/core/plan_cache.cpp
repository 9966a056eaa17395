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

std::shared_ptr<Plan> PlanCache::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Plan>* plan = plans_.find(key);
  return plan == nullptr ? nullptr : *plan;
}

void PlanCache::insert(std::string key, std::shared_ptr<Plan> plan) {
  Plans::Entries evicted;  // Outlives the lock.
  const std::scoped_lock lock(mutex_);
  evicted = plans_.insert(std::move(key), std::move(plan));
}

void PlanCache::clear() {
  Plans::Entries evicted;  // Outlives the lock.
  const std::scoped_lock lock(mutex_);
  evicted = plans_.take_all();
}

std::size_t PlanCache::size() const {
  const std::scoped_lock lock(mutex_);
  return plans_.size();
}

}  // namespace cuactor::detail
