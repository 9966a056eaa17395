#include <algorithm>
#include <bit>
#include <utility>

#include <cuactor/kernels/shape/mapping.hpp>

namespace cuactor::detail::rearrange {
namespace {

/// Whether neighbours in the source stay neighbours, in their order, in the padding too.
bool keeps_runs(const AxisMap& axis) {
  return !axis.is_padded() || axis.mode == PadMode::constant || axis.mode == PadMode::wrap;
}

bool runs_on_from(const AxisMap& inner, const AxisMap& outer) {
  return !inner.is_padded() && keeps_runs(outer) &&
         outer.target_stride == inner.target_stride * inner.size &&
         (outer.source_size == 1 || outer.source_stride == inner.source_stride * inner.size);
}

}  // namespace

Mapping::Mapping(const TensorView& from, const TensorView& to)
    : source(static_cast<const std::byte*>(from.data)),
      target(static_cast<std::byte*>(to.data)),
      unit(static_cast<std::int64_t>(size_of(to.dtype))),
      rank(to.rank()) {
  for (std::size_t axis = 0; axis < rank; ++axis) {
    axes[axis] = {.size = to.shape[axis],
                  .source_size = from.shape[axis],
                  .source_stride = from.shape[axis] > 1 ? from.strides[axis] * unit : 0,
                  .target_stride = to.shape[axis] > 1 ? to.strides[axis] * unit : 0};
  }
}

void Mapping::crop(std::size_t axis, std::int64_t first, std::int64_t count) {
  source += first * axes[axis].source_stride;
  axes[axis].source_size = count;
}

void Mapping::flip(std::size_t axis) {
  source += (axes[axis].source_size - 1) * axes[axis].source_stride;
  axes[axis].source_stride = -axes[axis].source_stride;
}

void Mapping::simplify() {
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (AxisMap& map = axes[axis]; map.source_size == 1 && map.mode != PadMode::constant) {
      // Each of these modes repeats a single element, as a stride of zero does.
      map = {.size = map.size, .source_size = map.size, .target_stride = map.target_stride};
    }
    for (std::size_t at = axis; at > 0 && axes[at].target_stride < axes[at - 1].target_stride;
         --at) {
      std::swap(axes[at], axes[at - 1]);
    }
  }
  merge_axes();
  widen_unit();
  merge_axes();  // The innermost axis may have become a single unit.
}

void Mapping::merge_axes() {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const AxisMap outer = axes[axis];
    if (outer.size == 1) {
      continue;
    }
    if (kept == 0 || !runs_on_from(axes[kept - 1], outer)) {
      axes[kept++] = outer;
      continue;
    }
    AxisMap& inner = axes[kept - 1];
    inner.before = outer.before * inner.size;
    inner.source_size = outer.source_size * inner.size;
    inner.size *= outer.size;
    inner.mode = outer.mode;
  }
  if (kept == 0) {
    axes[kept++] = {};
  }
  rank = kept;
}

void Mapping::widen_unit() {
  AxisMap& row = axes[0];
  const bool is_flipped = row.source_stride == -unit;
  if (!keeps_runs(row) || (row.source_stride != unit && !is_flipped) || row.target_stride != unit) {
    return;
  }
  // A flipped row is read from its end.
  const std::byte* edge = is_flipped ? source + unit : source;
  // The lowest bit that is set in any of these is the largest power of two that divides them all.
  std::uint64_t bits = vector_bytes | reinterpret_cast<std::uintptr_t>(edge) |
                       reinterpret_cast<std::uintptr_t>(target) |
                       static_cast<std::uint64_t>((row.size | row.source_size | row.before) * unit);
  for (std::size_t axis = 1; axis < rank; ++axis) {
    bits |= static_cast<std::uint64_t>(axes[axis].source_stride | axes[axis].target_stride);
  }
  const std::int64_t wider = std::max(unit, std::int64_t{1} << std::countr_zero(bits));
  for (std::int64_t* length : {&row.size, &row.source_size, &row.before}) {
    *length /= wider / unit;
  }
  if (is_flipped && wider > unit) {
    source = edge - wider;
    reversed_element = unit;
  }
  unit = row.target_stride = wider;
  row.source_stride = is_flipped ? -wider : wider;
}

}  // namespace cuactor::detail::rearrange
