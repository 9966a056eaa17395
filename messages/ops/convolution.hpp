#pragma once

#include <cstdint>

#include <cuactor/kernels/common/bias.hpp>
#include <cuactor/kernels/common/padding.hpp>
#include <cuactor/kernels/convolution/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// y = activation(x ⋆ w + bias + residual), over one to three spatial axes. As in PyTorch, the
/// filter is not flipped. Shapes are channels first; the layout is in the tensors' strides.
/// For i8, sums are exact, and y is rounded to nearest and saturated once.
template <FloatingInt8OrAny T>
struct ConvForward {
  Tensor<T> x{};  ///< [N, C, ...]
  Tensor<T> w{};  ///< [K, C / groups, ...]
  Tensor<T> y{};  ///< [N, K, ...]
  Padding padding{};
  Dims stride{};    ///< One figure per spatial axis. Left empty, all are 1.
  Dims dilation{};  ///< Likewise.
  std::int64_t groups = 1;
  Tensor<Bias<T>> bias{};  ///< Optional, [K].
  Tensor<T> residual{};    ///< Optional, of y's shape. It may be y itself.
  Activation activation = Activation::identity;
  /// y becomes alpha * result + beta * y, after the activation. With beta 0, y is not read.
  double alpha = 1;
  double beta = 0;
  /// The numbers in the formula of `activation`.
  ActivationOptions activation_options{};

  /// The shape that `y` must have, or why `x`, `w` and the parameters do not fit together.
  [[nodiscard]] Result<Dims> output_shape() const;
};

/// The gradient of x ⋆ w by x. Elements of x that no window reads get zero.
template <FloatingOrAny T>
struct ConvBackwardData {
  Tensor<T> dy{};  ///< [N, K, ...]
  Tensor<T> w{};   ///< [K, C / groups, ...]
  /// [N, C, ...], of x's shape. With a stride, several shapes give the same dy.
  Tensor<T> dx{};
  /// As in the forward pass.
  Padding padding{};
  Dims stride{};
  Dims dilation{};
  std::int64_t groups = 1;
  /// dx becomes alpha * result + beta * dx. With beta 0, dx is not read.
  double alpha = 1;
  double beta = 0;
};

/// The gradients of x ⋆ w + bias by w and by bias.
template <FloatingOrAny T>
struct ConvBackwardFilter {
  Tensor<T> x{};   ///< [N, C, ...]
  Tensor<T> dy{};  ///< [N, K, ...]
  Tensor<T> dw{};  ///< [K, C / groups, ...]
  /// As in the forward pass.
  Padding padding{};
  Dims stride{};
  Dims dilation{};
  std::int64_t groups = 1;
  Tensor<T> dbias{};  ///< Optional, [K].
  /// dw and dbias each become alpha * result + beta * their old value. With beta 0, they are not
  /// read.
  double alpha = 1;
  double beta = 0;
};

namespace detail {

extern const RequestKind conv_forward_kind;
extern const RequestKind conv_backward_data_kind;
extern const RequestKind conv_backward_filter_kind;

ConvParameters conv_parameters(const Dims& w, const Padding& padding, const Dims& stride,
                               const Dims& dilation, std::int64_t groups,
                               const ActivationFunction& activation, const Blend& blend);
Result<Dims> shape_of_convolution(const Dims& x, const Dims& w, const ConvParameters& parameters);
Result<Dims> conv_output_shape(const TensorRef& x, const TensorRef& w,
                               const ConvParameters& parameters);

template <class Request>
ConvParameters conv_parameters(const Request& request, const Dims& w,
                               const ActivationFunction& activation = {}) {
  return conv_parameters(w, request.padding, request.stride, request.dilation, request.groups,
                         activation, {request.alpha, request.beta});
}

template <FloatingInt8OrAny T>
ConvParameters parameters_of(const ConvForward<T>& request) {
  return conv_parameters(request, request.w.shape(), activation_of(request));
}

template <FloatingInt8OrAny T>
Future<void> submit_conv(SubmitQueue& queue, const RequestKind& kind, ConvForward<T>& request) {
  return submit_call(
      queue, kind,
      {reads("x", request.x), reads("w", request.w), writes("y", request.y, request.beta != 0),
       reads("bias", request.bias).by(DTypeRule::bias).optional(),
       reads("residual", request.residual).optional().in_place()},
      parameters_of(request));
}

template <FloatingInt8OrAny T>
Future<void> submit(SubmitQueue& queue, ConvForward<T>& request) {
  return submit_conv(queue, conv_forward_kind, request);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, ConvBackwardData<T>& request) {
  return submit_call(
      queue, conv_backward_data_kind,
      {writes("dx", request.dx, request.beta != 0), reads("w", request.w), reads("dy", request.dy)},
      conv_parameters(request, request.w.shape()));
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, ConvBackwardFilter<T>& request) {
  const bool adds = request.beta != 0;
  return submit_call(queue, conv_backward_filter_kind,
                     {reads("x", request.x), writes("dw", request.dw, adds),
                      reads("dy", request.dy), writes("dbias", request.dbias, adds).optional()},
                     conv_parameters(request, request.dw.shape()));
}

}  // namespace detail

template <FloatingInt8OrAny T>
Result<Dims> ConvForward<T>::output_shape() const {
  return detail::conv_output_shape(detail::Tensors::ref(x), detail::Tensors::ref(w),
                                   detail::parameters_of(*this));
}

}  // namespace cuactor
