#pragma once

#include <cuactor/kernels/common/bias.hpp>
#include <cuactor/kernels/matmul/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {
Result<Dims> product_shape(const TensorRef& a, const TensorRef& b);
}

/// y = activation(a b + bias), for each matrix of a batch. To transpose an input, `permute` it.
///
/// The axes before the last two are batch axes, and broadcast as in PyTorch: lined up from the
/// right, two sizes are equal, or one of them is 1 or missing. With K = 0 the product is zero.
/// Sums are kept in f32 (f64 for f64). For i8 they are exact, and y is rounded to nearest and
/// saturated once. Every tensor may have any strides, and y must not overlap an input.
template <FloatingInt8OrAny T>
struct Matmul {
  /// [..., M, K]
  Tensor<T> a{};
  /// [..., K, N]
  Tensor<T> b{};
  /// [..., M, N], which is `output_shape()`.
  Tensor<T> y{};
  /// Optional, [N]. It is added to every row.
  Tensor<Bias<T>> bias{};
  Activation activation = Activation::identity;
  /// y becomes alpha * result + beta * y, after the activation. With beta 0, y is not read.
  double alpha = 1;
  double beta = 0;
  /// The numbers in the formula of `activation`.
  ActivationOptions activation_options{};

  /// The shape that y must have, or what is wrong with a and b. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::product_shape(detail::Tensors::ref(a), detail::Tensors::ref(b));
  }
};

namespace detail {

extern const RequestKind matmul_kind;

template <FloatingInt8OrAny T>
Future<void> submit(SubmitQueue& queue, Matmul<T>& request) {
  return submit_call(
      queue, matmul_kind,
      {reads("a", request.a), reads("b", request.b), writes("y", request.y, request.beta != 0),
       reads("bias", request.bias).by(DTypeRule::bias).optional()},
      MatmulParameters{activation_of(request), {request.alpha, request.beta}});
}

}  // namespace detail
}  // namespace cuactor
