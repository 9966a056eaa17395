#pragma once

#include <cstdint>

#include <cuactor/kernels/softmax/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// y = exp(x - m) / sum(exp(x - m)) along one axis, where m is the largest x along it, so that
/// large inputs do not overflow. It is computed in at least f32 (f64 for f64).
///
/// As in PyTorch, minus infinity gives 0 (minus infinity with `log`), and a whole row becomes NaN
/// if it holds NaN or plus infinity, or nothing but minus infinity. A tensor without axes is one
/// row of one element. Both tensors may have any strides.
template <FloatingOrAny T>
struct SoftmaxForward {
  Tensor<T> x{};
  /// Of x's shape. It may be x itself, but must not overlap it otherwise.
  Tensor<T> y{};
  /// A negative axis counts from the last.
  std::int64_t axis = -1;
  /// Gives the logarithm, as x - m - log(sum(exp(x - m))).
  bool log = false;
  /// y becomes alpha * result + beta * y. With beta 0, y is not read.
  double alpha = 1;
  double beta = 0;
};

/// dx = y * (dy - sum(dy * y)) along one axis, or with `log`, dx = dy - exp(y) * sum(dy). All three
/// tensors have one shape.
template <FloatingOrAny T>
struct SoftmaxBackward {
  /// The forward pass's output, at alpha 1 and beta 0.
  Tensor<T> y{};
  Tensor<T> dy{};
  /// It may be y or dy itself, but must not overlap them otherwise.
  Tensor<T> dx{};
  /// As in the forward pass.
  std::int64_t axis = -1;
  bool log = false;
  /// dx becomes alpha * result + beta * dx. With beta 0, dx is not read.
  double alpha = 1;
  double beta = 0;
};

namespace detail {

extern const RequestKind softmax_forward_kind;
extern const RequestKind softmax_backward_kind;

template <class Softmax>
SoftmaxParameters softmax_parameters(const Softmax& request) {
  return {request.axis, request.log ? 1 : 0, {request.alpha, request.beta}};
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, SoftmaxForward<T>& request) {
  return submit_call(queue, softmax_forward_kind,
                     {reads("x", request.x).in_place(), writes("y", request.y, request.beta != 0)},
                     softmax_parameters(request));
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, SoftmaxBackward<T>& request) {
  return submit_call(queue, softmax_backward_kind,
                     {reads("y", request.y).in_place(), reads("dy", request.dy).in_place(),
                      writes("dx", request.dx, request.beta != 0)},
                     softmax_parameters(request));
}

}  // namespace detail
}  // namespace cuactor
