#pragma once

#include <cuactor/kernels/common/bias.hpp>
#include <cuactor/kernels/matmul/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {
Result<Dims> shape_of_product(const Dims& a, const Dims& b);
Result<Dims> product_shape(const TensorRef& a, const TensorRef& b);
Result<Dims> wide_product_shape(const TensorRef& a, const TensorRef& b);
}  // namespace detail

/// y = activation(a b + bias), for each matrix of a batch. To transpose an input, `permute` it.
///
/// The axes before the last two are batch axes, and broadcast as in PyTorch: lined up from the
/// right, two sizes are equal, or one of them is 1 or missing. With K = 0 the product is zero.
/// Sums are kept in f32 (f64 for f64). For i8 they are exact, and y is rounded to nearest and
/// saturated once. Every tensor may have any strides, and y must not overlap an input.
///
/// `Matmul<Any>` also takes a y of f32 with inputs of f16 or bf16, and is then a `WideMatmul`.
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

/// A `Matmul` of f16 or bf16 into f32. Nothing is rounded to 16 bits on the way. It takes f32 too,
/// so that code for any of the three can use it.
template <detail::OneOf<Half, BFloat16, float, Any> T>
struct WideMatmul {
  Tensor<T> a{};
  Tensor<T> b{};
  Tensor<float> y{};
  Tensor<T> bias{};
  Activation activation = Activation::identity;
  double alpha = 1;
  double beta = 0;
  ActivationOptions activation_options{};

  /// The shape that y must have, or what is wrong with a and b. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::wide_product_shape(detail::Tensors::ref(a), detail::Tensors::ref(b));
  }
};

namespace detail {

extern const RequestKind matmul_kind;
extern const RequestKind wide_matmul_kind;

template <class Request>
Future<void> submit_matmul(SubmitQueue& queue, const RequestKind& kind, Request& request) {
  // y has two choices of dtype, so the kind's own check looks at it.
  return submit_call(queue, kind,
                     {reads("a", request.a), reads("b", request.b),
                      writes("y", request.y, request.beta != 0).by(DTypeRule::none),
                      reads("bias", request.bias).by(DTypeRule::bias).optional()},
                     MatmulParameters{activation_of(request), {request.alpha, request.beta}});
}

template <FloatingInt8OrAny T>
Future<void> submit(SubmitQueue& queue, Matmul<T>& request) {
  return submit_matmul(queue, matmul_kind, request);
}

template <class T>
Future<void> submit(SubmitQueue& queue, WideMatmul<T>& request) {
  return submit_matmul(queue, wide_matmul_kind, request);
}

}  // namespace detail
}  // namespace cuactor
