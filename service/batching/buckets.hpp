#pragma once

#include <chrono>
#include <cstddef>
#include <vector>

#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// Checks the options of these names.
Result<void> check_batch_options(std::size_t max_batch, std::chrono::microseconds max_delay,
                                 const std::vector<std::size_t>& buckets);

/// The sizes that batches are filled up to, ascending: `max_batch`, and those `given`, or else the
/// powers of two.
std::vector<std::size_t> buckets_up_to(std::size_t max_batch,
                                       const std::vector<std::size_t>& given);

}  // namespace cuactor::detail
