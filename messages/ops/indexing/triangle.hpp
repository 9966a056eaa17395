#pragma once

#include <cuactor/kernels/indexing/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// Keeps the upper or lower triangle of each matrix, and sets the rest to `fill`.
template <ElementOrAny T>
struct Triangle {
  /// [..., rows, columns]
  Tensor<T> x{};
  /// The shape of x. It may be x itself.
  Tensor<T> y{};
  /// Whether it keeps the elements on and above `diagonal`, or those on and below.
  bool upper = true;
  /// The column minus the row. So 0 is the main diagonal, and 1 the one above it.
  std::int64_t diagonal = 0;
  /// For an `AnyTensor`, it is converted as `Cast` does.
  ValueOf<T> fill{};
};

namespace detail {

extern const RequestKind triangle_kind;

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Triangle<T>& request) {
  return submit_call(queue, triangle_kind,
                     {reads("x", request.x).in_place(), writes("y", request.y)},
                     TriangleParameters{request.upper ? 1 : 0, request.diagonal, request.fill});
}

}  // namespace detail
}  // namespace cuactor
