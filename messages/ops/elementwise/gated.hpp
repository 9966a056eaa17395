#pragma once

#include <cuactor/messages/ops/elementwise/call.hpp>

namespace cuactor {

/// y = activation(gate) * x, rounded once. That is SwiGLU with `Activation::swish`, and GeGLU with
/// `Activation::gelu`. The inputs broadcast, and may be slices of one tensor.
template <FloatingOrAny T>
struct Gated {
  Tensor<T> gate{};
  Tensor<T> x{};
  /// Of `output_shape()`. It may be gate or x itself, but must not overlap them otherwise.
  Tensor<T> y{};
  Activation activation = Activation::identity;
  /// The numbers in the formula of `activation`.
  ActivationOptions activation_options{};

  /// The shape that y must have, or what is wrong with gate and x. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::elementwise::result_shape(
        detail::elementwise::GatedOp::any, {&detail::Tensors::ref(gate), &detail::Tensors::ref(x)});
  }
};

namespace detail {
namespace elementwise {

constexpr GatedOp gated_op(Activation activation) {
  switch (activation) {
    case Activation::swish:
      return GatedOp::swiglu;
    case Activation::gelu:
      return GatedOp::geglu;
    case Activation::approximate_gelu:
      return GatedOp::approximate_geglu;
    default:
      return GatedOp::any;
  }
}

}  // namespace elementwise

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, Gated<T>& request) {
  const elementwise::Parameters parameters{.op = elementwise::gated_op(request.activation),
                                           .activation = activation_of(request)};
  return submit_call(queue, elementwise::request_kind(parameters.op),
                     {reads("gate", request.gate).in_place(), reads("x", request.x).in_place(),
                      writes("y", request.y)},
                     parameters);
}

}  // namespace detail
}  // namespace cuactor
