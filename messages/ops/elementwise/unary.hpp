#pragma once

#include <cuactor/messages/ops/elementwise/call.hpp>

namespace cuactor {

/// y = op(x), element by element. `UnaryOp` says which dtypes each operation takes.
template <ElementOrAny T>
struct Unary {
  UnaryOp op{};
  Tensor<T> x{};
  /// Of x's shape. It may be x itself, but must not overlap it otherwise.
  Tensor<T> y{};
};

/// y says of each element of x whether it is NaN, or infinite.
template <FloatingOrAny T>
struct Predicate {
  PredicateOp op{};
  Tensor<T> x{};
  /// Of x's shape.
  Tensor<Boolean> y{};
};

namespace detail {

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Unary<T>& request) {
  return elementwise::submit_unary(queue, request.op, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, Predicate<T>& request) {
  return elementwise::submit_unary(queue, request.op, request);
}

}  // namespace detail
}  // namespace cuactor
