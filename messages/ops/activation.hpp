#pragma once

#include <cstdint>

#include <cuactor/kernels/activation/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// y = alpha * activation(x) + beta * y, computed in f32 (f64 for f64). For i8, that is rounded to
/// nearest and saturated. Both tensors may have any strides.
template <FloatingInt8OrAny T>
struct ActivationForward {
  Tensor<T> x{};
  /// Of x's shape. It may be x itself, but must not overlap it otherwise.
  Tensor<T> y{};
  Activation activation = Activation::identity;
  double alpha = 1;
  /// With 0, y is not read.
  double beta = 0;
  /// The numbers in the formula of `activation`.
  ActivationOptions activation_options{};
};

/// dx = alpha * dy * activation'(x) + beta * dx. All three tensors have one shape.
template <FloatingOrAny T>
struct ActivationBackward {
  /// The forward pass's input. For ReLU, its output serves as well.
  Tensor<T> x{};
  Tensor<T> dy{};
  /// It may be x or dy itself, but must not overlap them otherwise.
  Tensor<T> dx{};
  Activation activation = Activation::identity;
  double alpha = 1;
  /// With 0, dx is not read.
  double beta = 0;
  /// The numbers in the formula of `activation`.
  ActivationOptions activation_options{};
};

namespace detail {

extern const RequestKind activation_forward_kind;
extern const RequestKind activation_backward_kind;

template <FloatingInt8OrAny T>
Future<void> submit(SubmitQueue& queue, ActivationForward<T>& request) {
  return submit_call(queue, activation_forward_kind,
                     {reads("x", request.x).in_place(), writes("y", request.y, request.beta != 0)},
                     ActivationParameters{activation_of(request), {request.alpha, request.beta}});
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, ActivationBackward<T>& request) {
  return submit_call(queue, activation_backward_kind,
                     {reads("x", request.x).in_place(), reads("dy", request.dy).in_place(),
                      writes("dx", request.dx, request.beta != 0)},
                     ActivationParameters{activation_of(request), {request.alpha, request.beta}});
}

}  // namespace detail
}  // namespace cuactor
