#include <algorithm>

#include <cuactor/base/layout.hpp>

namespace cuactor::detail {

Layout Layout::packed(const Dims& shape, Format format) {
  Layout layout{.shape = shape, .strides = shape};
  std::int64_t stride = 1;
  const auto place = [&](std::size_t axis) {
    layout.strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  };
  const bool channels_last = format == Format::channels_last && shape.size() > 1;
  if (channels_last) {
    place(1);
  }
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (!channels_last || axis != 1) {
      place(axis);
    }
  }
  return layout;
}

std::int64_t Layout::count() const {
  std::int64_t product = 1;
  for (const std::int64_t size : shape) {
    product *= size;
  }
  return product;
}

std::int64_t Layout::extent() const {
  if (count() == 0) {
    return 0;
  }
  std::int64_t last = 0;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    last += (shape[axis] - 1) * strides[axis];
  }
  return last + 1;
}

bool Layout::is_packed(Format format) const {
  const Dims wanted = packed(shape, format).strides;
  for (std::size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != wanted[axis]) {
      return count() == 0;
    }
  }
  return true;
}

}  // namespace cuactor::detail
