#pragma once

#include <cuactor/kernels/elementwise/parameters.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>  // This header has always given ReduceSum.
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {

extern const RequestKind add_kind;
extern const RequestKind multiply_kind;

Result<Dims> broadcast_shape(const RequestKind& kind, const TensorRef& a, const TensorRef& b);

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

}  // namespace detail
}  // namespace cuactor
