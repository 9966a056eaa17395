#include <algorithm>
#include <utility>

#include <cuactor/messages/tensor/runs.hpp>

namespace cuactor::detail {

Layout simplified(const Layout& region) {
  std::array<std::pair<std::int64_t, std::int64_t>, max_rank> sorted{};
  for (std::size_t axis = 0; axis < region.rank(); ++axis) {
    sorted[axis] = {region.strides[axis], region.shape[axis]};
  }
  std::ranges::sort(sorted);
  Layout result{.offset = region.offset};
  for (const auto& [stride, size] : sorted) {
    if (stride == 0 || size == 1) {
      continue;
    }
    // An axis whose steps land on the one before, or just past its end, only makes that longer.
    if (const std::size_t last = result.rank() - 1;
        result.rank() > 0 && stride % result.strides[last] == 0 &&
        stride / result.strides[last] <= result.shape[last]) {
      result.shape[last] += (size - 1) * (stride / result.strides[last]);
    } else {
      result.shape.push_back(size);
      result.strides.push_back(stride);
    }
  }
  return result;
}

Runs::Runs(const Layout& axes) : axes_(axes) {
  for (std::size_t axis = 0; axis < axes.rank(); ++axis) {
    extents_[axis + 1] = extents_[axis] + ((axes.shape[axis] - 1) * axes.strides[axis]);
  }
}

void Runs::split(const Layout& region, const std::function<void(const Runs&)>& visit) {
  if (region.count() == 0) {
    return;
  }
  const Runs whole(simplified(region));
  const Layout& axes = whole.axes_;
  std::size_t shortest = 0;
  bool crosses = false;
  for (std::size_t axis = 0; axis < axes.rank() && !crosses; ++axis) {
    crosses = axes.strides[axis] < whole.extents_[axis];
    shortest = axes.shape[axis] < axes.shape[shortest] ? axis : shortest;
  }
  if (!crosses) {
    visit(whole);
  } else if (axes.count() > axes.extent()) {
    visit(Runs({.shape = {axes.extent()}, .strides = {1}, .offset = axes.offset}));
  } else {
    Layout part = axes;
    part.shape[shortest] = 1;
    for (std::int64_t index = 0; index < axes.shape[shortest]; ++index) {
      part.offset = axes.offset + (index * axes.strides[shortest]);
      split(part, visit);
    }
  }
}

Run Runs::from(std::int64_t position) const {
  std::int64_t start = axes_.offset;
  std::int64_t rest = position > start ? position - start : 0;
  std::size_t axis = axes_.rank();
  if (rest >= extents_[axis]) {
    return {};
  }
  while (axis > 0 && axes_.strides[axis - 1] > 1) {
    const std::int64_t stride = axes_.strides[--axis];
    start += rest - (rest % stride);
    rest %= stride;
    if (rest >= extents_[axis]) {  // It lies in the gap before the next step.
      start += stride;
      rest = 0;
    }
  }
  return {.begin = start + rest, .end = start + extents_[axis]};
}

}  // namespace cuactor::detail
