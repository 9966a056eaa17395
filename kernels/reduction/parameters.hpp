#pragma once

#include <cstdint>

#include <cuactor/base/dims.hpp>
#include <cuactor/kernels/common/blend.hpp>

namespace cuactor {

/// What `Reduce` makes of the elements. New operations are appended.
enum class ReduceOp : std::int64_t {
  sum,
  mean,
  min,
  max,
  product,
  l1,  ///< sum(|x|)
  l2,  ///< sqrt(sum(x²))
  sum_of_squares,
  log_sum_exp,  ///< log(sum(exp(x)))
  log_sum,      ///< log(sum(x))
};

namespace detail {

/// Whether a minimum or maximum is given itself, or as where it is.
enum class ReduceResult : std::int64_t { value, first_index, last_index };

struct ReduceParameters {
  /// As the caller gave them.
  Dims axes{};
  /// Zero or one.
  std::int64_t keep_axes = 0;
  /// For floating values.
  Blend blend{};
  ReduceOp op = ReduceOp::sum;
  ReduceResult result = ReduceResult::value;
};

}  // namespace detail
}  // namespace cuactor
