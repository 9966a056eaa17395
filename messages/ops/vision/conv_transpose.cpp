#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <cuactor/base/status.hpp>
#include <cuactor/kernels/conv_transpose/conv_transpose.hpp>
#include <cuactor/messages/ops/activation_check.hpp>
#include <cuactor/messages/ops/shape_checks.hpp>
#include <cuactor/messages/ops/vision/conv_transpose.hpp>
#include <cuactor/messages/ops/window.hpp>

namespace cuactor::detail {
namespace {

Result<std::int64_t> transposed_channels(const Dims& x, const Dims& w, std::int64_t groups) {
  if (groups < 1 || x[1] % groups != 0) {
    return invalid("groups is {}, but must be a positive divisor of the {} channels of x", groups,
                   x[1]);
  }
  if (w[0] != x[1]) {
    return invalid("w has shape {}, but must be [C, K / groups, ...], and x has {} channels", w,
                   x[1]);
  }
  std::int64_t channels = 0;
  if (__builtin_mul_overflow(w[1], groups, &channels)) {
    return invalid("w has {} output channels per group, which overflows with {} groups", w[1],
                   groups);
  }
  return channels;
}

Result<void> check_transposed_figures(const ConvTransposeParameters& given) {
  const Window& window = given.conv.window;
  const std::size_t rank = window.size.size();
  const auto check = [&](const char* name, const Dims& figures, int least) -> Result<void> {
    if (figures.size() != rank || *std::ranges::min_element(figures) < least) {
      return invalid("{} is {}, but must have {} {} of at least {}", name, figures, rank,
                     rank == 1 ? "figure" : "figures", least);
    }
    return {};
  };
  CUACTOR_TRY(check("the window of w", window.size, 1));
  CUACTOR_TRY(check("padding", window.before, 0));
  CUACTOR_TRY(check("padding", window.after, 0));
  CUACTOR_TRY(check("stride", window.stride, 1));
  CUACTOR_TRY(check("dilation", window.dilation, 1));
  return check("output_padding", given.output_padding, 0);
}

Result<std::int64_t> transposed_size(std::int64_t input, const ConvTransposeParameters& given,
                                     std::size_t axis) {
  const Window& window = given.conv.window;
  if (input == 0) {
    return invalid("x has size 0 along axis {}, but must have at least 1", axis + 2);
  }
  std::int64_t last = 0;
  std::int64_t last_tap = 0;
  if (__builtin_mul_overflow(input - 1, window.stride[axis], &last) ||
      __builtin_mul_overflow(window.size[axis] - 1, window.dilation[axis], &last_tap) ||
      __builtin_add_overflow(last, last_tap, &last) ||
      __builtin_add_overflow(last, given.output_padding[axis], &last) || last == INT64_MAX) {
    return invalid("stride {}, dilation {} and output_padding {} overflow axis {} of y",
                   window.stride, window.dilation, given.output_padding, axis + 2);
  }
  if (last - window.before[axis] < window.after[axis]) {
    return invalid("padding of {} and {} leaves nothing of the {} elements along axis {} of y",
                   window.before[axis], window.after[axis], last + 1, axis + 2);
  }
  return last + 1 - window.before[axis] - window.after[axis];
}

Result<Dims> transposed_shape(const Dims& x, const Dims& w, const ConvTransposeParameters& given) {
  CUACTOR_TRY(check_spatial_rank(x));
  if (w.size() != x.size()) {
    return invalid("w has shape {}, but x of shape {} has {} axes", w, x, x.size());
  }
  const Result<std::int64_t> channels = transposed_channels(x, w, given.conv.groups);
  CUACTOR_TRY(channels);
  CUACTOR_TRY(check_transposed_figures(given));
  Dims y{x[0], *channels};
  for (std::size_t axis = 0; axis + 2 < x.size(); ++axis) {
    const Result<std::int64_t> size = transposed_size(x[axis + 2], given, axis);
    CUACTOR_TRY(size);
    y.push_back(*size);
  }
  return y;
}

Result<void> check_conv_transpose(const Arguments& arguments) {
  const auto given = arguments.parameters<ConvTransposeParameters>();
  const Result<Dims> y =
      transposed_shape(arguments.tensors[0].shape, arguments.tensors[1].shape, given);
  CUACTOR_TRY(y);
  CUACTOR_TRY(check_shape_is("y", arguments.tensors[2].shape, *y));
  if (const TensorView& bias = arguments.tensors[3]; bias.present) {
    CUACTOR_TRY(check_shape_is("bias", bias.shape, {(*y)[1]}));
  }
  return check_activation(given.conv.activation);
}

}  // namespace

const RequestKind conv_transpose_kind{
    .name = "ConvTranspose", .check = check_conv_transpose, .kernel = &conv_transpose_kernel};

Result<Dims> conv_transpose_shape(const TensorRef& x, const TensorRef& w,
                                  const ConvTransposeParameters& parameters) {
  return output_shape_of(conv_transpose_kind, {{"x", x}, {"w", w}}, [&] {
    return transposed_shape(x.layout.shape, w.layout.shape, parameters);
  });
}

}  // namespace cuactor::detail
