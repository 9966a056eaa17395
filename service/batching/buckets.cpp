#include <set>

#include <cuactor/base/status.hpp>
#include <cuactor/service/batching/buckets.hpp>

namespace cuactor::detail {

Result<void> check_batch_options(std::size_t max_batch, std::chrono::microseconds max_delay,
                                 const std::vector<std::size_t>& buckets) {
  constexpr std::size_t largest_batch = 65536;
  if (max_batch < 1 || max_batch > largest_batch) {
    return invalid("max_batch is {}, but must be from 1 to {}", max_batch, largest_batch);
  }
  if (max_delay.count() < 0) {
    return invalid("max_delay is {} us, but must not be negative", max_delay.count());
  }
  for (const std::size_t size : buckets) {
    if (size < 1 || size > max_batch) {
      return invalid("buckets holds {}, but each must be from 1 to max_batch, which is {}", size,
                     max_batch);
    }
  }
  return {};
}

std::vector<std::size_t> buckets_up_to(std::size_t max_batch,
                                       const std::vector<std::size_t>& given) {
  std::set<std::size_t> sizes(given.begin(), given.end());
  for (std::size_t size = 1; given.empty() && size < max_batch; size *= 2) {
    sizes.insert(size);
  }
  sizes.insert(max_batch);
  return {sizes.begin(), sizes.upper_bound(max_batch)};
}

}  // namespace cuactor::detail
