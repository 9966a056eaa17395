#include <algorithm>

#include <cuactor/kernels/common/map.hpp>
#include <cuactor/kernels/elementwise/vector_operand.hpp>

namespace cuactor::detail::elementwise {
namespace {

/// The axes of `spread`, which has y's shape, from y's innermost to its outermost. Those that run
/// on from each other are merged, and those of size one are dropped.
Layout merged_in_order_of(const Layout& y, const Layout& spread) {
  Layout merged;
  // No two of y's elements overlap, so its strides differ.
  for (std::int64_t last_stride = 0;;) {
    std::size_t axis = max_rank;
    for (std::size_t other = 0; other < y.rank(); ++other) {
      if (y.shape[other] > 1 && y.strides[other] > last_stride &&
          (axis == max_rank || y.strides[other] < y.strides[axis])) {
        axis = other;
      }
    }
    if (axis == max_rank) {
      return merged;
    }
    last_stride = y.strides[axis];
    const std::size_t rank = merged.rank();
    if (rank > 0 && spread.strides[axis] == merged.strides[rank - 1] * merged.shape[rank - 1]) {
      merged.shape[rank - 1] *= y.shape[axis];
    } else {
      merged.shape.push_back(y.shape[axis]);
      merged.strides.push_back(spread.strides[axis]);
    }
  }
}

VectorOperand::Reach reach_of(const TensorView& tensor, const Layout& merged, int width) {
  using Reach = VectorOperand::Reach;
  if (merged.rank() > 1 && merged.shape[0] % width != 0) {
    return Reach::gathered;  // A vector may run past the end of a row.
  }
  if (merged.strides[0] == 0) {
    return Reach::repeated;
  }
  const bool is_aligned =
      tensor.alignment() >= std::min(width * size_of(tensor.dtype), vector_bytes) &&
      std::all_of(merged.strides.begin() + 1, merged.strides.end(),
                  [&](std::int64_t stride) { return stride % width == 0; });
  return merged.strides[0] == 1 && is_aligned ? Reach::whole : Reach::gathered;
}

}  // namespace

std::optional<VectorOperand> VectorOperand::of(const TensorView& tensor, const Layout& y,
                                               int width) {
  if (y.count() > INT32_MAX || tensor.extent() > INT32_MAX) {
    return std::nullopt;
  }
  const Layout merged = merged_in_order_of(y, broadcast_layout(tensor, y.shape));
  if (merged.rank() == 0 || merged.rank() > most_axes) {
    return std::nullopt;
  }
  VectorOperand operand;
  operand.data_ = tensor.data;
  operand.reach_ = reach_of(tensor, merged, width);
  operand.is_flat_ = operand.reach_ == Reach::whole && merged.rank() == 1;
  const std::size_t outermost = merged.rank() - 1;
  operand.inner_axes_ = static_cast<int>(outermost);
  for (std::size_t axis = 0; axis < outermost; ++axis) {
    operand.sizes_[axis] = Divisor(merged.shape[axis]);
    operand.strides_[axis] = static_cast<std::uint32_t>(merged.strides[axis]);
  }
  operand.outer_stride_ = static_cast<std::uint32_t>(merged.strides[outermost]);
  return operand;
}

}  // namespace cuactor::detail::elementwise
