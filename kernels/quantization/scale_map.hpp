#pragma once

#include <cstdint>

#include <cuactor/kernels/common/any_element.hpp>
#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/kernels/quantization/quantized_elements.hpp>

namespace cuactor::detail {

/// The real number that an integer q stands for is (q - zero_point) * scale.
template <class Real>
struct Scaling {
  Real scale;
  std::int32_t zero_point;
};

/// Finds an element in x and y, and the scale and zero point that belong to it. It can be passed to
/// a CUDA kernel.
class ScaleMap {
 public:
  /// The figures of `Offsets`. The last is the element's place along the axis that has blocks.
  enum Slot : std::uint8_t { in_y, in_x, in_scale, in_zero_point, along_axis, slots };
  using Offsets = OffsetCalculator<slots>::Offsets;

  /// For the arguments of `quantize_kernel` or `dequantize_kernel`.
  explicit ScaleMap(const Arguments& arguments);

  [[nodiscard]] CUACTOR_HOST_DEVICE Offsets at(std::int64_t index) const {
    return offsets_.at(index);
  }

  /// Whether elements can be taken `width` at a time, with each such vector within one row. If
  /// there is only one row, its last few elements may be left over.
  [[nodiscard]] bool has_rows_for(int width) const {
    return offsets_.row_length() == offsets_.count() || offsets_.row_length() % width == 0;
  }

  /// Whether the elements of such a vector all have the same scaling.
  [[nodiscard]] CUACTOR_HOST_DEVICE bool is_constant_over(int width) const {
    const Offsets steps = offsets_.row_strides();
    return steps[in_scale] == 0 && steps[in_zero_point] == 0 &&
           (steps[along_axis] == 0 || block_size_ % width == 0);
  }

  /// That of the element which lies `component` places after `at` in its row.
  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Scaling<Real> scaling(const Offsets& at, int component) const {
    const Offsets steps = offsets_.row_strides();
    const auto moved = [&](Slot slot) { return at[slot] + (component * steps[slot]); };
    const std::int64_t block = block_size_ == 0 ? 0 : moved(along_axis) / block_size_;
    return {scales_.load<Real>(moved(in_scale) + (block * scale_block_stride_)),
            zero_points_.load(moved(in_zero_point) + (block * zero_point_block_stride_))};
  }

 private:
  OffsetCalculator<slots> offsets_;
  AnyElements scales_;
  QuantizedElements zero_points_;
  /// All zero without blocks.
  std::int64_t block_size_ = 0;
  std::int64_t scale_block_stride_ = 0;
  std::int64_t zero_point_block_stride_ = 0;
};

}  // namespace cuactor::detail
