#pragma once

// All the elementwise requests.

#include <cuactor/messages/ops/elementwise/binary.hpp>
#include <cuactor/messages/ops/elementwise/gated.hpp>
#include <cuactor/messages/ops/elementwise/unary.hpp>
#include <cuactor/messages/ops/elementwise/where.hpp>
#include <cuactor/messages/ops/reduction/reduce.hpp>  // This header has always given ReduceSum.

namespace cuactor {

/// y = a + b. The inputs broadcast as in PyTorch: lined up from the right, two sizes are equal, or
/// one of them is 1 or missing. Every tensor may have any strides. Integers wrap on overflow.
template <NumberOrAny T>
struct Add {
  Tensor<T> a{};
  Tensor<T> b{};
  /// Of `output_shape()`. It may be a or b itself, but must not overlap them otherwise.
  Tensor<T> y{};

  /// The shape that y must have, or what is wrong with a and b. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::elementwise::result_shape(BinaryOp::add,
                                             {&detail::Tensors::ref(a), &detail::Tensors::ref(b)});
  }
};

/// y = a * b, element by element. In all else it is like `Add`.
template <NumberOrAny T>
struct Multiply {
  Tensor<T> a{};
  Tensor<T> b{};
  Tensor<T> y{};

  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::elementwise::result_shape(BinaryOp::multiply,
                                             {&detail::Tensors::ref(a), &detail::Tensors::ref(b)});
  }
};

namespace detail {

template <class Request>
Future<void> submit_arithmetic(SubmitQueue& queue, const elementwise::Op& op, Request& request) {
  return submit_call(
      queue, elementwise::request_kind(op),
      {reads("a", request.a).in_place(), reads("b", request.b).in_place(), writes("y", request.y)},
      op);
}

template <NumberOrAny T>
Future<void> submit(SubmitQueue& queue, Add<T>& request) {
  return submit_arithmetic(queue, BinaryOp::add, request);
}

template <NumberOrAny T>
Future<void> submit(SubmitQueue& queue, Multiply<T>& request) {
  return submit_arithmetic(queue, BinaryOp::multiply, request);
}

}  // namespace detail
}  // namespace cuactor
