#pragma once

#include <cuactor/kernels/reduction/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {

extern const RequestKind reduce_sum_kind;

Result<Dims> reduced_shape(const TensorRef& x, const ReduceParameters& parameters);

}  // namespace detail

/// Sums x over some of its axes, in at least f32 (f64 for f64) and in the same order on every run.
/// A sum of nothing is zero. Both tensors may have any strides.
template <FloatingOrAny T>
struct ReduceSum {
  Tensor<T> x{};
  /// Of `output_shape()`. It must not overlap x.
  Tensor<T> y{};
  /// A negative axis counts from the last. As in PyTorch, none stands for all.
  Dims axes{};
  /// Whether those axes stay in y with size one, so that y broadcasts against x.
  bool keep_axes = false;

  /// The shape that y must have, or what is wrong with x and the axes. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::reduced_shape(detail::Tensors::ref(x), {axes, keep_axes ? 1 : 0});
  }
};

namespace detail {

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, ReduceSum<T>& request) {
  return submit_call(queue, reduce_sum_kind, {reads("x", request.x), writes("y", request.y)},
                     ReduceParameters{request.axes, request.keep_axes ? 1 : 0});
}

}  // namespace detail
}  // namespace cuactor
