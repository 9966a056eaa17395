#pragma once

#include <cuactor/kernels/shape/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// Reverses the order of the elements along some axes. Both tensors may have any strides.
template <ElementOrAny T>
struct Flip {
  Tensor<T> x{};
  /// Of x's shape. It must not overlap x.
  Tensor<T> y{};
  /// A negative axis counts from the last. With none, y is a copy of x.
  Dims axes{};
};

namespace detail {

extern const RequestKind flip_kind;

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Flip<T>& request) {
  return submit_call(queue, flip_kind, {reads("x", request.x), writes("y", request.y)},
                     FlipParameters{request.axes});
}

}  // namespace detail
}  // namespace cuactor
