#pragma once

#include <cstdint>

#include <cuactor/kernels/conv_transpose/parameters.hpp>
#include <cuactor/messages/ops/convolution.hpp>

namespace cuactor {

/// y = activation(transposed convolution of x by w + bias), over one to three spatial axes, as
/// PyTorch and ONNX define it. Along an axis, element `i` of x times tap `t` of w is added to
/// element `i * stride + t * dilation - before` of y, where `before` is the padding.
template <FloatingOrAny T>
struct ConvTranspose {
  Tensor<T> x{};     ///< [N, C, ...]
  Tensor<T> w{};     ///< [C, K / groups, ...]
  Tensor<T> y{};     ///< [N, K, ...]
  Tensor<T> bias{};  ///< Optional, [K].
  /// What is cut from the ends of y.
  Padding padding{};
  Dims stride{};    ///< One figure per spatial axis. Left empty, all are 1.
  Dims dilation{};  ///< Likewise.
  /// What is then added to the far end of each axis of y. Left empty, nothing is.
  Dims output_padding{};
  std::int64_t groups = 1;
  Activation activation = Activation::identity;
  /// The numbers in the formula of `activation`.
  ActivationOptions activation_options{};

  /// The shape that `y` must have, or why `x`, `w` and the parameters do not fit together.
  [[nodiscard]] Result<Dims> output_shape() const;
};

namespace detail {

extern const RequestKind conv_transpose_kind;

Result<Dims> conv_transpose_shape(const TensorRef& x, const TensorRef& w,
                                  const ConvTransposeParameters& parameters);

template <FloatingOrAny T>
ConvTransposeParameters parameters_of(const ConvTranspose<T>& request) {
  const ConvParameters conv =
      conv_parameters(request.w.shape(), request.padding, request.stride, request.dilation,
                      request.groups, activation_of(request), {});
  const Dims& given = request.output_padding;
  return {conv, given.empty() ? Dims::filled(conv.window.size.size(), 0) : given};
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, ConvTranspose<T>& request) {
  return submit_call(queue, conv_transpose_kind,
                     {reads("x", request.x), reads("w", request.w), writes("y", request.y),
                      reads("bias", request.bias).optional()},
                     parameters_of(request));
}

}  // namespace detail

template <FloatingOrAny T>
Result<Dims> ConvTranspose<T>::output_shape() const {
  return detail::conv_transpose_shape(detail::Tensors::ref(x), detail::Tensors::ref(w),
                                      detail::parameters_of(*this));
}

}  // namespace cuactor
