#pragma once

// The shape operations compute nothing. Each element of the target is one of the source, and its
// coordinate along an axis follows from the target's along that axis alone. A `Mapping` says how.

#include <array>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/common/aligned_vector.hpp>
#include <cuactor/kernels/shape/parameters.hpp>

namespace cuactor::detail::rearrange {

struct AxisMap {
  std::int64_t size = 1;
  std::int64_t source_size = 1;
  /// Where the source's first element lies in the target. `mode` says what lies around the source.
  std::int64_t before = 0;
  PadMode mode = PadMode::constant;
  /// In bytes. The source's is negative along a flipped axis.
  std::int64_t source_stride = 0;
  std::int64_t target_stride = 0;

  [[nodiscard]] bool is_padded() const { return size != source_size; }
};

struct Mapping {
  /// Maps each axis from its start. Both tensors must have elements.
  Mapping(const TensorView& from, const TensorView& to);

  /// Leaves `count` of the source's elements along an axis, from `first` on.
  void crop(std::size_t axis, std::int64_t first, std::int64_t count);
  void flip(std::size_t axis);

  /// Makes the same mapping cheaper to run. Its axes are then as few as can be, but at least one,
  /// with the target's innermost first, and its units are as wide as can be.
  void simplify();

  const std::byte* source;
  std::byte* target;
  /// How many bytes move at once: an element, or up to 16 bytes of neighbours. Sizes count these.
  std::int64_t unit;
  /// If a unit has several elements of a flipped axis, which must be reversed, their size. Else 0.
  std::int64_t reversed_element = 0;
  std::size_t rank;
  std::array<AxisMap, max_rank> axes{};

 private:
  void merge_axes();
  void widen_unit();
};

using WidestUnit = AlignedVector<std::uint32_t, full_width<std::uint32_t>>;

/// Calls `function.template operator()<Unit>()` for the type that has this many bytes.
#if defined(__NVCC__)
#pragma nv_exec_check_disable
#endif
template <class Function>
CUACTOR_HOST_DEVICE void visit_unit(std::int64_t bytes, const Function& function) {
  switch (bytes) {
    case 1:
      return function.template operator()<std::uint8_t>();
    case 2:
      return function.template operator()<std::uint16_t>();
    case 4:
      return function.template operator()<std::uint32_t>();
    case 8:
      return function.template operator()<std::uint64_t>();
    default:
      return function.template operator()<WidestUnit>();
  }
}

}  // namespace cuactor::detail::rearrange
