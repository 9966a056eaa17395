#pragma once

#include <cuactor/kernels/elementwise/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {

extern const RequestKind add_kind;
extern const RequestKind multiply_kind;
extern const RequestKind reduce_sum_kind;

Result<Dims> broadcast_shape(const RequestKind& kind, const TensorRef& a, const TensorRef& b);
Result<Dims> reduced_shape(const TensorRef& x, const ReduceParameters& parameters);

}  // namespace detail

/// y = a + b. The inputs broadcast as in PyTorch: lined up from the right, two sizes are equal, or
/// one of them is 1 or missing. Every tensor may have any strides.
template <FloatingOrAny T>
struct Add {
  Tensor<T> a{};
  Tensor<T> b{};
  /// Of `output_shape()`. It may be a or b itself, but must not overlap them otherwise.
  Tensor<T> y{};

  /// The shape that y must have, or what is wrong with a and b. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return broadcast_shape(detail::add_kind, detail::Tensors::ref(a), detail::Tensors::ref(b));
  }
};

/// y = a * b, element by element. In all else it is like `Add`.
template <FloatingOrAny T>
struct Multiply {
  Tensor<T> a{};
  Tensor<T> b{};
  Tensor<T> y{};

  [[nodiscard]] Result<Dims> output_shape() const {
    return broadcast_shape(detail::multiply_kind, detail::Tensors::ref(a), detail::Tensors::ref(b));
  }
};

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

template <class Binary>
Future<void> submit_arithmetic(SubmitQueue& queue, const RequestKind& kind, Arithmetic arithmetic,
                               Binary& request) {
  return submit_call(
      queue, kind,
      {reads("a", request.a).in_place(), reads("b", request.b).in_place(), writes("y", request.y)},
      ArithmeticParameters{arithmetic});
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, Add<T>& request) {
  return submit_arithmetic(queue, add_kind, Arithmetic::add, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, Multiply<T>& request) {
  return submit_arithmetic(queue, multiply_kind, Arithmetic::multiply, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, ReduceSum<T>& request) {
  return submit_call(queue, reduce_sum_kind, {reads("x", request.x), writes("y", request.y)},
                     ReduceParameters{request.axes, request.keep_axes ? 1 : 0});
}

}  // namespace detail
}  // namespace cuactor
