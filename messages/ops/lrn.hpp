#pragma once

#include <cstdint>

#include <cuactor/kernels/lrn/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// Local response norm: y = alpha * x / (k + coefficient * sum(x²) / size)^exponent + beta * y. As
/// in PyTorch, channel c sums over those from c - size / 2 to c + (size - 1) / 2 that exist.
template <FloatingOrAny T>
struct LrnForward {
  /// [N, C, ...], with at least one spatial axis.
  Tensor<T> x{};
  /// Of x's shape. It must not overlap x.
  Tensor<T> y{};
  std::int64_t size = 5;
  /// What PyTorch calls alpha.
  double coefficient = 1e-4;
  /// What PyTorch calls beta.
  double exponent = 0.75;
  double k = 1;
  double alpha = 1;
  /// With 0, y is not read.
  double beta = 0;
};

/// dx = alpha * gradient + beta * dx, for the `LrnForward` with the same size, coefficient,
/// exponent and k. All three tensors have one shape.
template <FloatingOrAny T>
struct LrnBackward {
  /// The forward pass's input.
  Tensor<T> x{};
  Tensor<T> dy{};
  /// It may be dy itself, but must not overlap an input otherwise.
  Tensor<T> dx{};
  std::int64_t size = 5;
  double coefficient = 1e-4;
  double exponent = 0.75;
  double k = 1;
  double alpha = 1;
  /// With 0, dx is not read.
  double beta = 0;
};

namespace detail {

extern const RequestKind lrn_forward_kind;
extern const RequestKind lrn_backward_kind;

template <class Lrn>
LrnParameters lrn_parameters(const Lrn& request) {
  return {request.size,
          request.coefficient,
          request.exponent,
          request.k,
          {request.alpha, request.beta}};
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, LrnForward<T>& request) {
  return submit_call(queue, lrn_forward_kind,
                     {reads("x", request.x), writes("y", request.y, request.beta != 0)},
                     lrn_parameters(request));
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, LrnBackward<T>& request) {
  return submit_call(queue, lrn_backward_kind,
                     {reads("x", request.x), reads("dy", request.dy).in_place(),
                      writes("dx", request.dx, request.beta != 0)},
                     lrn_parameters(request));
}

}  // namespace detail
}  // namespace cuactor
