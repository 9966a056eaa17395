#pragma once

#include <cstdint>

#include <cuactor/kernels/common/padding.hpp>
#include <cuactor/kernels/convolution/parameters.hpp>
#include <cuactor/messages/ops/quantization/quantized_types.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {

ConvParameters integer_conv_parameters(const Dims& w, const Padding& padding, const Dims& stride,
                                       const Dims& dilation, std::int64_t groups);
Result<Dims> integer_matmul_shape(const TensorRef& a, const TensorRef& b);
Result<Dims> integer_conv_shape(const TensorRef& x, const TensorRef& w,
                                const ConvParameters& parameters);

}  // namespace detail

/// y = (a - a_zero_point)(b - b_zero_point), for each matrix of a batch. It is exact, and a sum
/// that does not fit i32 wraps around. The batch axes broadcast as in `Matmul`.
template <ByteOrAny A, ByteOrAny B = A>
struct IntegerMatmul {
  /// [..., M, K]
  Tensor<A> a{};
  /// [..., K, N]
  Tensor<B> b{};
  /// Optional. One element, or one per row: [M], or [..., M, 1] with batch axes that broadcast to
  /// a's.
  Tensor<A> a_zero_point{};
  /// Optional. One element, or one per column: [N], or likewise [..., 1, N].
  Tensor<B> b_zero_point{};
  /// [..., M, N], which is `output_shape()`.
  Tensor<std::int32_t> y{};

  /// The shape that y must have, or what is wrong with a and b. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::integer_matmul_shape(detail::Tensors::ref(a), detail::Tensors::ref(b));
  }
};

/// y = (x - x_zero_point) ⋆ (w - w_zero_point), over one to three spatial axes. It is exact, and a
/// sum that does not fit i32 wraps around. The padding holds x's zero point, so it adds nothing.
template <ByteOrAny X, ByteOrAny W = X>
struct IntegerConv {
  Tensor<X> x{};             ///< [N, C, ...]
  Tensor<W> w{};             ///< [K, C / groups, ...]
  Tensor<X> x_zero_point{};  ///< Optional, one element.
  Tensor<W> w_zero_point{};  ///< Optional, one element or [K].
  Tensor<std::int32_t> y{};  ///< [N, K, ...]
  /// All as in `ConvForward`.
  Padding padding{};
  Dims stride{};
  Dims dilation{};
  std::int64_t groups = 1;

  /// The shape that `y` must have, or why `x`, `w` and the parameters do not fit together.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::integer_conv_shape(
        detail::Tensors::ref(x), detail::Tensors::ref(w),
        detail::integer_conv_parameters(w.shape(), padding, stride, dilation, groups));
  }
};

namespace detail {

extern const RequestKind integer_matmul_kind;
extern const RequestKind integer_conv_kind;

template <ByteOrAny A, ByteOrAny B>
Future<void> submit(SubmitQueue& queue, IntegerMatmul<A, B>& request) {
  return submit_call(queue, integer_matmul_kind,
                     {reads("a", request.a).of(dtypes::byte),
                      reads("b", request.b).of(dtypes::byte), writes("y", request.y),
                      reads("a_zero_point", request.a_zero_point).of(dtypes::byte).optional(),
                      reads("b_zero_point", request.b_zero_point).of(dtypes::byte).optional()});
}

template <ByteOrAny X, ByteOrAny W>
Future<void> submit(SubmitQueue& queue, IntegerConv<X, W>& request) {
  return submit_call(queue, integer_conv_kind,
                     {reads("x", request.x).of(dtypes::byte),
                      reads("w", request.w).of(dtypes::byte), writes("y", request.y),
                      reads("x_zero_point", request.x_zero_point).of(dtypes::byte).optional(),
                      reads("w_zero_point", request.w_zero_point).of(dtypes::byte).optional()},
                     integer_conv_parameters(request.w.shape(), request.padding, request.stride,
                                             request.dilation, request.groups));
}

}  // namespace detail
}  // namespace cuactor
