#include <algorithm>
#include <span>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/messages/ops/activation_check.hpp>
#include <cuactor/messages/ops/convolution.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/ops/window.hpp>
#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {
namespace {

Result<void> check_channels(const Dims& x, const Dims& w, std::int64_t groups) {
  if (groups < 1) {
    return invalid("groups is {}, but must be at least 1", groups);
  }
  if (x[1] % groups != 0) {
    return invalid("x has {} channels, which do not divide into {} groups", x[1], groups);
  }
  if (w[0] % groups != 0) {
    return invalid("w has {} output channels, which do not divide into {} groups", w[0], groups);
  }
  if (w[1] != x[1] / groups) {
    return invalid("w has {} input channels, but x has {}{} (groups = {})", w[1], x[1] / groups,
                   groups == 1 ? "" : " per group", groups);
  }
  return {};
}

Result<void> check_conv_forward(const Arguments& arguments) {
  const Convolution conv(arguments);
  const Result<Dims> y = shape_of_convolution(conv.x.shape, conv.w.shape, conv);
  CUACTOR_TRY(y);
  if (conv.y.shape != *y) {
    return invalid("y has shape {}, but x of shape {} and w of shape {} give {}", conv.y.shape,
                   conv.x.shape, conv.w.shape, *y);
  }
  if (conv.bias.present && conv.bias.shape != Dims{conv.w.shape[0]}) {
    return invalid("bias has shape {}, but w has {} output channels", conv.bias.shape,
                   conv.w.shape[0]);
  }
  if (conv.residual.present && conv.residual.shape != *y) {
    return invalid("residual has shape {}, but y has {}", conv.residual.shape, *y);
  }
  return check_activation(conv.activation);
}

/// `x` and `w` are what the request calls those tensors. `reading` explains the names in a message
/// of the forward pass.
Result<void> check_conv_backward(const Arguments& arguments, const char* x, const char* w,
                                 const char* reading) {
  const Convolution conv(arguments);
  const Result<Dims> y = shape_of_convolution(conv.x.shape, conv.w.shape, conv);
  if (!y) {
    return within(reading, y.error());
  }
  if (conv.y.shape != *y) {
    return invalid("dy has shape {}, but {} of shape {} and {} of shape {} give {}", conv.y.shape,
                   x, conv.x.shape, w, conv.w.shape, *y);
  }
  if (conv.bias.present && conv.bias.shape != Dims{conv.w.shape[0]}) {
    return invalid("dbias has shape {}, but dw has {} output channels", conv.bias.shape,
                   conv.w.shape[0]);
  }
  return {};
}

Result<void> check_backward_data(const Arguments& arguments) {
  return check_conv_backward(arguments, "dx", "w", "with dx as x");
}

Result<void> check_backward_filter(const Arguments& arguments) {
  return check_conv_backward(arguments, "x", "dw", "with dw as w");
}

}  // namespace

Result<Dims> shape_of_convolution(const Dims& x, const Dims& w, const ConvParameters& parameters) {
  CUACTOR_TRY(check_spatial_rank(x));
  if (w.size() != x.size()) {
    return invalid("w has shape {}, but must have {} axes, as x of shape {} has", w, x.size(), x);
  }
  CUACTOR_TRY(check_channels(x, w, parameters.groups));
  Result<Dims> y = slide_window(parameters.window, x, "the window of w");
  CUACTOR_TRY(y);
  (*y)[1] = w[0];
  std::int64_t count = 1;
  for (const std::int64_t size : *y) {
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count)) {
      return invalid("y would have shape {}, whose size overflows", *y);
    }
  }
  return y;
}

const RequestKind conv_forward_kind{.name = "ConvForward",
                                    .check = check_conv_forward,
                                    .kernel = &conv_forward_kernel,
                                    .accepts = dtypes::floating | DType::i8};
const RequestKind conv_backward_data_kind{
    .name = "ConvBackwardData", .check = check_backward_data, .kernel = &conv_backward_data_kernel};
const RequestKind conv_backward_filter_kind{.name = "ConvBackwardFilter",
                                            .check = check_backward_filter,
                                            .kernel = &conv_backward_filter_kernel};

ConvParameters conv_parameters(const Dims& w, const Padding& padding, const Dims& stride,
                               const Dims& dilation, std::int64_t groups,
                               const ActivationFunction& activation, const Blend& blend) {
  const Dims size(std::span(w.begin(), w.end()).subspan(std::min<std::size_t>(2, w.size())));
  return {resolve_window(size, padding, stride, dilation), groups, activation, blend};
}

Result<Dims> conv_output_shape(const TensorRef& x, const TensorRef& w,
                               const ConvParameters& parameters) {
  return output_shape_of(conv_forward_kind, {{"x", x}, {"w", w}}, [&] {
    return shape_of_convolution(x.layout.shape, w.layout.shape, parameters);
  });
}

}  // namespace cuactor::detail
