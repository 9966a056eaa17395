#include <cstring>

#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/rows/placement.hpp>

namespace cuactor::detail::ir::proof {
namespace {

bool all_pass(const Dims& single, std::int64_t count, std::size_t axis, std::int64_t inner,
              const ElementTest& test) {
  const std::int64_t stride = inner * count_of(single, axis + 1);
  const std::int64_t elements = count_of(single);
  for (std::int64_t element = 0; element < elements; ++element) {
    for (std::int64_t row = 0; row < count; ++row) {
      if (!test(static_cast<std::size_t>(position_in_batch(element, row, count, stride)),
                static_cast<std::size_t>(element), row)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

std::optional<std::size_t> growing_axis(const Dims& batch, const Dims& single, std::int64_t count) {
  std::optional<std::size_t> found;
  if (batch.size() != single.size()) {
    return std::nullopt;
  }
  for (std::size_t axis = 0; axis < batch.size(); ++axis) {
    if (batch[axis] == single[axis]) {
      continue;
    }
    if (found || batch[axis] % count != 0 || batch[axis] / count != single[axis]) {
      return std::nullopt;
    }
    found = axis;
  }
  return found;
}

std::optional<Rows> find_rows(const Dims& batch, const Dims& single, std::int64_t count,
                              const ElementTest& test) {
  const std::optional<std::size_t> axis = growing_axis(batch, single, count);
  for (std::int64_t inner = axis ? single[*axis] : 0; inner > 0; --inner) {
    if (single[*axis] % inner == 0 && all_pass(single, count, *axis, inner, test)) {
      return Rows{*axis, inner};
    }
  }
  return std::nullopt;
}

std::optional<Rows> rows_of_tiling(const HostArray& batch, const HostArray& single,
                                   std::int64_t count) {
  if (batch.dtype() != single.dtype()) {
    return std::nullopt;
  }
  const std::size_t width = size_of(batch.dtype());
  const ElementTest is_equal = [&](std::size_t in_batch, std::size_t alone, std::int64_t /*row*/) {
    return std::memcmp(&batch.bytes()[in_batch * width], &single.bytes()[alone * width], width) ==
           0;
  };
  std::optional<Rows> rows = find_rows(batch.shape(), single.shape(), count, is_equal);
  // Only what is constant along the axis fits both with the rows outermost and with them innermost.
  if (rows && rows->inner == single.shape()[rows->axis] &&
      all_pass(single.shape(), count, rows->axis, 1, is_equal)) {
    rows->inner.reset();
  }
  return rows;
}

std::optional<Rows> reshaped_rows(const Rows& rows, const Dims& from, const Dims& to,
                                  std::size_t to_axis) {
  if (count_of(from) == 0) {
    return Rows{to_axis};
  }
  // In row-major order, an axis covers the strides from `step` up to `step` times its size.
  const std::int64_t from_step = count_of(from, rows.axis + 1);
  const std::int64_t to_step = count_of(to, to_axis + 1);
  const std::int64_t to_span = to_step * to[to_axis];
  if (!rows.inner && to_step % from_step == 0 && (from_step * from[rows.axis]) % to_span == 0) {
    return Rows{to_axis};
  }
  for (const std::int64_t inner : {rows.inner.value_or(from[rows.axis]), rows.inner.value_or(1)}) {
    if (const std::int64_t stride = inner * from_step;
        stride % to_step == 0 && to_span % stride == 0) {
      return Rows{to_axis, stride / to_step};
    }
  }
  return std::nullopt;
}

}  // namespace cuactor::detail::ir::proof
