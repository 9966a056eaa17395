#pragma once

#include <cstdint>

#include <cuactor/kernels/scan/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// y[i] = x[0] + ... + x[i] along an axis, in the same order on every run. Floating types are
/// summed in at least f32 (f64 for f64), and integers wrap around.
template <NumberOrAny T>
struct CumulativeSum {
  Tensor<T> x{};
  /// Of x's shape. It may be x itself, but must not overlap it otherwise.
  Tensor<T> y{};
  /// A negative one counts from the last.
  std::int64_t axis = -1;
  /// Leaves x[i] out of y[i], so that the first sum is zero.
  bool exclusive = false;
  /// Sums from the end of the axis toward its start.
  bool reverse = false;
};

namespace detail {

extern const RequestKind cumulative_sum_kind;

template <NumberOrAny T>
Future<void> submit(SubmitQueue& queue, CumulativeSum<T>& request) {
  return submit_call(
      queue, cumulative_sum_kind, {reads("x", request.x).in_place(), writes("y", request.y)},
      ScanParameters{request.axis, request.exclusive ? 1 : 0, request.reverse ? 1 : 0});
}

}  // namespace detail
}  // namespace cuactor
