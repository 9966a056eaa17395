#include <algorithm>

#include <cuactor/kernels/quantization/conv_lines.hpp>

namespace cuactor::detail {

ConvLines::ConvLines(const Convolution& conv, const TensorView& zero_points, bool are_filters)
    : geometry_(conv),
      bytes_(are_filters ? conv.w : conv.x, zero_points),
      zero_point_stride_(zero_points.present && zero_points.count() != 1 ? zero_points.strides[0]
                                                                         : 0),
      are_filters_(are_filters) {
  std::ranges::copy(conv.y.strides, y_strides_.begin());
}

IntegerProduct<ConvLines> ConvLines::product_of(const Arguments& arguments) {
  Convolution conv(arguments);
  // The zero points stand where a `ConvForward` has these two.
  conv.bias.present = false;
  conv.residual.present = false;
  conv.raise_rank(max_spatial_rank);
  const ConvLines windows(conv, arguments.tensors[3], false);
  const ConvLines filters(conv, arguments.tensors[4], true);
  const bool channels_last = conv.y.strides[1] < conv.y.strides[conv.y.rank() - 1];
  return {.a = channels_last ? windows : filters,
          .b = channels_last ? filters : windows,
          .batches = conv.groups,
          .batches_adjoin = channels_last,
          .output = {static_cast<std::int32_t*>(conv.y.data),
                     windows.geometry_.taps() * windows.geometry_.channels()}};
}

}  // namespace cuactor::detail
