#pragma once

#include <optional>

#include <cuactor/kernels/indexing/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// How many of start, start + step, start + 2 step, ... come before `limit`. It is exact if all
/// three are integers. It fails if `step` is zero, or one of them is not finite.
Result<std::int64_t> range_count(const Scalar& start, const Scalar& limit, const Scalar& step = 1);

namespace detail {

extern const RequestKind range_kind;

Result<Dims> range_shape(const Scalar& start, const std::optional<Scalar>& limit,
                         const Scalar& step);

}  // namespace detail

/// `y[i] = start + i * step`. Floating values are computed in f64. Integers are exact: `start` and
/// `step` must then be whole, and every element must fit the dtype.
template <NumberOrAny T>
struct Range {
  /// One axis.
  Tensor<T> y{};
  Scalar start = 0;
  Scalar step = 1;
  /// Optional. With it, y must have `range_count(start, limit, step)` elements, and `compute` can
  /// allocate y.
  std::optional<Scalar> limit{};

  /// The shape that y must have. It needs `limit`, but no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::range_shape(start, limit, step);
  }
};

namespace detail {

template <NumberOrAny T>
Future<void> submit(SubmitQueue& queue, Range<T>& request) {
  return submit_call(queue, range_kind, {writes("y", request.y)},
                     RangeParameters{request.start, request.step, request.limit.value_or(Scalar()),
                                     request.limit ? 1 : 0});
}

/// An `AnyTensor` holds i64 if all the numbers are integers, and otherwise f32.
template <NumberOrAny T>
Tensor<T> make_outputs(OutputMaker& maker, Range<T>& request) {
  const bool is_integer = request.start.is_integer() && request.step.is_integer() &&
                          request.limit.value_or(Scalar()).is_integer();
  return maker.make(request.y, request.output_shape(), is_integer ? DType::i64 : DType::f32);
}

}  // namespace detail
}  // namespace cuactor
