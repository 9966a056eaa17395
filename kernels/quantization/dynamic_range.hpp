#pragma once

// How `DynamicQuantize` finds its scale and zero point. Pieces of x are scanned by thread groups,
// as kernels/common/reduction.hpp describes them.

#include <cmath>
#include <cstdint>
#include <limits>

#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/quantization/conversions.hpp>

namespace cuactor::detail {

/// How far some values reach to either side of zero. A NaN among them makes both figures NaN.
struct DynamicRange {
  float below = 0;
  float above = 0;

  CUACTOR_HOST_DEVICE void include(const DynamicRange& other) {
    below = Maximum{}(below, other.below);
    above = Maximum{}(above, other.above);
  }
  CUACTOR_HOST_DEVICE void include(float value) { include({-value, value}); }

  /// The range that holds those of all the group's threads.
  template <class Group>
  [[nodiscard]] CUACTOR_HOST_DEVICE DynamicRange across(const Group& group) const {
    return {group.reduce(below, Maximum{}), group.reduce(above, Maximum{})};
  }
};

/// It can be passed to a CUDA kernel.
class RangeScan {
 public:
  /// A piece starts at a multiple of this, so that it starts with a whole vector.
  static constexpr std::int64_t piece_multiple = full_width<Half>;

  /// For the arguments of `dynamic_quantize_kernel`.
  explicit RangeScan(const Arguments& arguments)
      : offsets_({arguments.tensors.data()}),
        elements_(arguments.tensors[0]),
        x_(arguments.tensors[0].data),
        dtype_(arguments.tensors[0].dtype),
        vectorized_(offsets_.is_flat() && arguments.tensors[0].alignment() == vector_bytes),
        scale_(static_cast<float*>(arguments.tensors[1].data)),
        zero_point_(static_cast<std::uint8_t*>(arguments.tensors[2].data)) {}

  /// The range of `length` elements from `first` on, or of as many as x still has.
  template <class Group>
  [[nodiscard]] CUACTOR_HOST_DEVICE DynamicRange scan(const Group& group, std::int64_t first,
                                                      std::int64_t length) const {
    const std::int64_t left = offsets_.count() - first;
    const std::int64_t count = left < length ? left : length;
    DynamicRange range;
    std::int64_t done = 0;
    if (vectorized_ && dtype_ == DType::f32) {
      done = scan_vectors<float>(group, first, count, range);
    } else if (vectorized_ && dtype_ == DType::f16) {
      done = scan_vectors<Half>(group, first, count, range);
    } else if (vectorized_ && dtype_ == DType::bf16) {
      done = scan_vectors<BFloat16>(group, first, count, range);
    }
    group.share(count - done, [&](std::int64_t index) {
      range.include(elements_.load<float>(offsets_.at(first + done + index)[0]));
    });
    return range.across(group);
  }

  /// Writes the scale and the zero point that map the range of all of x to [0, 255].
  CUACTOR_HOST_DEVICE void finish(const DynamicRange& range) const {
    float scale = (range.above + range.below) / UINT8_MAX;
    if (std::isinf(scale)) {
      // The two may be finite although their sum is not.
      scale = (range.above / UINT8_MAX) + (range.below / UINT8_MAX);
    } else if (std::isnan(scale)) {
      scale = std::numeric_limits<float>::quiet_NaN();  // The same bits on both backends.
    } else if (scale == 0) {
      scale = 1;
    }
    *scale_ = scale;
    *zero_point_ = saturated_byte(range.below / scale, 0, 0);
  }

 private:
  /// Gives the number of elements that it took.
  template <class T, class Group>
  CUACTOR_HOST_DEVICE std::int64_t scan_vectors(const Group& group, std::int64_t first,
                                                std::int64_t count, DynamicRange& range) const {
    constexpr int width = full_width<T>;
    group.share(count / width, [&](std::int64_t index) {
      const auto loaded =
          AlignedVector<T, width>::load(static_cast<const T*>(x_) + first + (index * width));
      static_for<width>([&](int component) { range.include(widen(loaded.values[component])); });
    });
    return count / width * width;
  }

  OffsetCalculator<1> offsets_;
  AnyElements elements_;
  const void* x_;
  DType dtype_;
  bool vectorized_;
  float* scale_;
  std::uint8_t* zero_point_;
};

}  // namespace cuactor::detail
