#include <cstddef>

#include <cuactor/kernels/quantization/parameters.hpp>
#include <cuactor/kernels/quantization/scale_map.hpp>

namespace cuactor::detail {
namespace {

std::size_t axis_of_scales(const Arguments& arguments) {
  const std::int64_t axis = arguments.parameters<QuantizationParameters>().axis;
  return static_cast<std::size_t>(axis < 0 ? axis + std::ssize(arguments.tensors[0].shape) : axis);
}

bool has_blocks_of_scales(const Arguments& arguments) {
  return arguments.tensors[1].count() != 1 &&
         arguments.parameters<QuantizationParameters>().block_size > 0;
}

/// Scales or zero points, in x's shape. With blocks, it stays at the first block.
Layout spread_scales(const TensorView& scales, const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  Layout layout{x.shape, Dims::filled(x.rank(), 0)};
  if (!scales.present || scales.count() == 1) {
    return layout;
  }
  if (has_blocks_of_scales(arguments)) {
    layout.strides = scales.strides;
    layout.strides[axis_of_scales(arguments)] = 0;
  } else {
    layout.strides[axis_of_scales(arguments)] = scales.strides[0];
  }
  return layout;
}

OffsetCalculator<ScaleMap::slots> offsets_with_scales(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const Layout scales = spread_scales(arguments.tensors[1], arguments);
  const Layout zero_points = spread_scales(arguments.tensors[2], arguments);
  Layout places{x.shape, Dims::filled(x.rank(), 0)};
  if (has_blocks_of_scales(arguments)) {
    places.strides[axis_of_scales(arguments)] = 1;
  }
  return OffsetCalculator<ScaleMap::slots>(
      {&arguments.tensors[3], &x, &scales, &zero_points, &places});
}

}  // namespace

ScaleMap::ScaleMap(const Arguments& arguments)
    : offsets_(offsets_with_scales(arguments)),
      scales_(arguments.tensors[1]),
      zero_points_(arguments.tensors[2]) {
  if (has_blocks_of_scales(arguments)) {
    const std::size_t axis = axis_of_scales(arguments);
    const TensorView& zero_points = arguments.tensors[2];
    block_size_ = arguments.parameters<QuantizationParameters>().block_size;
    scale_block_stride_ = arguments.tensors[1].strides[axis];
    zero_point_block_stride_ = zero_points.present ? zero_points.strides[axis] : 0;
  }
}

}  // namespace cuactor::detail
