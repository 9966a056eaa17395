#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/tensor/shapes.hpp>

namespace cuactor::detail {
namespace {

constexpr std::int64_t most_bytes = std::int64_t{1} << 60;

Result<void> check_shape(const Dims& shape, DType dtype) {
  auto bytes = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t size : shape) {
    if (size < 0) {
      return invalid("shape {} has a negative size", shape);
    }
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(size, 1), &bytes) ||
        bytes > most_bytes) {
      return invalid("shape {} is too large: its size in bytes as {} overflows", shape,
                     to_string(dtype));
    }
  }
  return {};
}

/// The axis that `axis` names, counting from the last if it is negative.
std::optional<std::size_t> find_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) {
    return std::nullopt;
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

/// `shape` with its -1, if any, replaced so that it has `count` elements.
Result<Dims> complete_shape(const Dims& shape, const Layout& layout, DType dtype) {
  Layout known{.shape = shape};
  const auto unknown = static_cast<std::size_t>(std::ranges::find(shape, -1) - shape.begin());
  if (unknown < shape.size()) {
    known.shape[unknown] = 1;
  }
  if (!check_shape(known.shape, dtype)) {
    return invalid("shape {} has a negative size other than one -1, or overflows", shape);
  }
  if (unknown < shape.size()) {
    if (known.count() == 0) {
      return invalid("the -1 in shape {} could stand for any size", shape);
    }
    known.shape[unknown] = layout.count() / known.count();
  }
  if (known.count() != layout.count()) {
    return invalid("shape {} does not hold the {} elements of {}", shape, layout.count(),
                   layout.shape);
  }
  return known.shape;
}

/// No step is ever taken along an axis of size one, or in a tensor without elements, so other
/// libraries leave any number as the stride there. Kernels still compute with it. So where it is
/// negative or large, this puts the row-major stride in its place.
Layout with_safe_unused_strides(Layout layout) {
  constexpr std::int64_t farthest = std::numeric_limits<std::int32_t>::max();
  const Dims row_major = Layout::packed(layout.shape).strides;
  const bool is_empty = layout.count() == 0;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t size = std::max<std::int64_t>(layout.shape[axis], 1);
    std::int64_t& stride = layout.strides[axis];
    if ((is_empty || size == 1) && (stride < 0 || stride > farthest / size)) {
      stride = row_major[axis];
    }
  }
  return layout;
}

/// For a layout that has elements, and neither a negative stride nor a negative offset.
bool ends_before(const Layout& layout, std::int64_t size) {
  std::int64_t last = layout.offset;
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(layout.shape[axis] - 1, layout.strides[axis], &reach) ||
        __builtin_add_overflow(last, reach, &last)) {
      return false;
    }
  }
  return last < size;
}

}  // namespace

Result<Layout> packed_layout(const Dims& shape, Format format, DType dtype) {
  if (!is_known(dtype)) {
    return invalid("dtype is {}, which is no DType", static_cast<int>(dtype));
  }
  CUACTOR_TRY(check_shape(shape, dtype));
  if (format != Format::row_major && format != Format::channels_last) {
    return invalid("format is {}, which is no Format", static_cast<int>(format));
  }
  return Layout::packed(shape, format);
}

Result<Layout> bounded_layout(const Layout& layout, std::int64_t size, DType dtype) {
  CUACTOR_TRY(check_shape(layout.shape, dtype));
  if (layout.strides.size() != layout.rank()) {
    return invalid("shape {} and strides {} differ in length", layout.shape, layout.strides);
  }
  const Layout safe = with_safe_unused_strides(layout);
  if (safe.offset < 0 || std::ranges::any_of(safe.strides, [](auto s) { return s < 0; })) {
    return invalid("strides {} and offset {} must not be negative", layout.strides, layout.offset);
  }
  if (safe.count() == 0 ? safe.offset > size : !ends_before(safe, size)) {
    return invalid("shape {} with strides {} and offset {} reaches past the buffer's {} elements",
                   layout.shape, layout.strides, layout.offset, size);
  }
  return safe;
}

Result<Layout> sliced(Layout layout, std::int64_t axis, std::int64_t begin, std::int64_t end,
                      std::int64_t step) {
  const std::optional<std::size_t> found = find_axis(axis, layout.rank());
  if (!found) {
    return invalid("shape {} has no axis {}", layout.shape, axis);
  }
  if (begin < 0 || end < begin || end > layout.shape[*found]) {
    return invalid("[{}, {}) is not within axis {} of shape {}", begin, end, axis, layout.shape);
  }
  if (step < 1) {
    return invalid("step is {}, but must be at least 1", step);
  }
  const std::int64_t size = begin == end ? 0 : ((end - begin - 1) / step) + 1;
  layout.shape[*found] = size;
  if (layout.count() > 0) {
    layout.offset += begin * layout.strides[*found];
  }
  if (size > 1) {
    layout.strides[*found] *= step;
  }
  return layout;
}

Result<Layout> selected(const Layout& layout, std::int64_t axis, std::int64_t index) {
  const std::optional<std::size_t> found = find_axis(axis, layout.rank());
  if (!found) {
    return invalid("shape {} has no axis {}", layout.shape, axis);
  }
  if (index < 0 || index >= layout.shape[*found]) {
    return invalid("index {} is not within axis {} of shape {}", index, axis, layout.shape);
  }
  Layout result{.offset = sliced(layout, axis, index, index + 1, 1)->offset};
  for (std::size_t kept = 0; kept < layout.rank(); ++kept) {
    if (kept != *found) {
      result.shape.push_back(layout.shape[kept]);
      result.strides.push_back(layout.strides[kept]);
    }
  }
  return result;
}

Result<Layout> reshaped(const Layout& layout, const Dims& shape, DType dtype) {
  const Result<Dims> complete = complete_shape(shape, layout, dtype);
  CUACTOR_TRY(complete);
  Layout result = Layout::packed(*complete);
  result.offset = layout.offset;
  if (layout.is_packed()) {
    return result;
  }
  // From the innermost axis out, each new axis is cut from a run of evenly spaced old elements,
  // which grows by the next old axis whenever the new one does not fit.
  std::size_t old_axis = layout.rank();
  std::int64_t run_length = 1;
  std::int64_t run_stride = 1;
  for (std::size_t axis = result.rank(); axis-- > 0;) {
    while (run_length % result.shape[axis] != 0) {
      --old_axis;
      if (run_length == 1) {
        run_stride = layout.strides[old_axis];
      } else if (layout.shape[old_axis] > 1 &&
                 layout.strides[old_axis] != run_stride * run_length) {
        return invalid("shape {} with strides {} cannot be seen as {} without a Copy", layout.shape,
                       layout.strides, *complete);
      }
      run_length *= layout.shape[old_axis];
    }
    result.strides[axis] = run_stride;
    run_stride *= result.shape[axis];
    run_length /= result.shape[axis];
  }
  return result;
}

Result<Layout> permuted(const Layout& layout, const Dims& order) {
  Layout result{.offset = layout.offset};
  std::array<bool, max_rank> used{};
  for (const std::int64_t axis : order) {
    const std::optional<std::size_t> found = find_axis(axis, layout.rank());
    if (found && !std::exchange(used[*found], true)) {
      result.shape.push_back(layout.shape[*found]);
      result.strides.push_back(layout.strides[*found]);
    }
  }
  if (order.size() != layout.rank() || result.rank() != layout.rank()) {
    return invalid("order {} does not name each axis of shape {} once", order, layout.shape);
  }
  return result;
}

Result<Layout> expanded(const Layout& layout, const Dims& shape, DType dtype) {
  CUACTOR_TRY(check_shape(shape, dtype));
  Layout result{shape, Dims::filled(shape.size(), 0), layout.offset};
  bool broadcasts = layout.rank() <= shape.size();
  for (std::size_t axis = 0; broadcasts && axis < layout.rank(); ++axis) {
    const std::size_t target = axis + shape.size() - layout.rank();
    if (layout.shape[axis] == shape[target]) {
      result.strides[target] = layout.strides[axis];
    } else {
      broadcasts = layout.shape[axis] == 1;
    }
  }
  if (!broadcasts) {
    return invalid("shape {} does not broadcast to {}", layout.shape, shape);
  }
  return result;
}

}  // namespace cuactor::detail
