#pragma once

#include <cuactor/kernels/reduction/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {

extern const RequestKind reduce_kind;
extern const RequestKind reduce_sum_kind;

Result<Dims> reduced_shape(const TensorRef& x, const ReduceParameters& parameters,
                           const RequestKind& kind = reduce_sum_kind);

}  // namespace detail

/// Reduces x over some of its axes, in the same order on every run. Floating types are computed in
/// at least f32 (f64 for f64), and NaN propagates. Integers are computed in i64 and wrap around.
/// `Boolean` has only `min` (all) and `max` (any), and integers have no logarithms.
template <ElementOrAny T>
struct Reduce {
  ReduceOp op = ReduceOp::sum;
  Tensor<T> x{};
  /// Of `output_shape()`. It must not overlap x.
  Tensor<T> y{};
  /// A negative axis counts from the last. As in PyTorch, none stands for all.
  Dims axes{};
  /// Whether those axes stay in y with size one, so that y broadcasts against x.
  bool keep_axes = false;

  /// The shape that y must have, or what is wrong with x and the axes. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::reduced_shape(detail::Tensors::ref(x), {axes, keep_axes ? 1 : 0},
                                 detail::reduce_kind);
  }
};

/// `Reduce` with `ReduceOp::sum`. A sum of nothing is zero.
template <NumberOrAny T>
struct ReduceSum {
  Tensor<T> x{};
  Tensor<T> y{};
  Dims axes{};
  bool keep_axes = false;

  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::reduced_shape(detail::Tensors::ref(x), {axes, keep_axes ? 1 : 0});
  }
};

namespace detail {

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Reduce<T>& request) {
  return submit_call(
      queue, reduce_kind, {reads("x", request.x), writes("y", request.y)},
      ReduceParameters{
          .axes = request.axes, .keep_axes = request.keep_axes ? 1 : 0, .op = request.op});
}

template <NumberOrAny T>
Future<void> submit(SubmitQueue& queue, ReduceSum<T>& request) {
  return submit_call(queue, reduce_sum_kind, {reads("x", request.x), writes("y", request.y)},
                     ReduceParameters{request.axes, request.keep_axes ? 1 : 0});
}

}  // namespace detail
}  // namespace cuactor
