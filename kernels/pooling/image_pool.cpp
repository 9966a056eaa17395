#include <array>

#include <cuactor/kernels/general_pooling/general_pooling.hpp>
#include <cuactor/kernels/pooling/image_pool.hpp>

namespace cuactor::detail {

ImageLayout::ImageLayout(const Layout& layout)
    : channels_(layout.shape[1]),
      channels_last_(layout.strides[1] < layout.strides[layout.rank() - 1]),
      strides_{.sample = static_cast<int>(layout.strides[0]),
               .channel = static_cast<int>(layout.strides[1]),
               .plane = 0,
               .row = 0,
               .column = 0} {
  const std::array sizes{&width_, &height_, &depth_};
  const std::array strides{&strides_.column, &strides_.row, &strides_.plane};
  for (std::size_t axis = 2; axis < layout.rank(); ++axis) {
    const std::size_t from_last = layout.rank() - 1 - axis;
    *sizes[from_last] = Divisor(layout.shape[axis]);
    *strides[from_last] = static_cast<int>(layout.strides[axis]);
  }
}

bool ImageLayout::can_hold(const Layout& layout) {
  return layout.count() > 0 && std::max(layout.count(), layout.extent()) <= INT32_MAX;
}

std::optional<ImagePool> ImagePool::of(const Layout& x, const Layout& y,
                                       const PoolParameters& parameters) {
  if (!ImageLayout::can_hold(x) || !ImageLayout::can_hold(y) || is_dilated(parameters)) {
    return std::nullopt;
  }
  ImagePool pool{.x = ImageLayout(x),
                 .y = ImageLayout(y),
                 .deep = {},
                 .down = {},
                 .across = {},
                 .averages = parameters.mode != PoolMode::max,
                 .blend = parameters.blend};
  const std::array from_last{&pool.across, &pool.down, &pool.deep};
  const Window& window = parameters.window;
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    // Up to three of these are added.
    if (std::max({x.shape[axis + 2], window.size[axis], window.before[axis], window.after[axis],
                  window.stride[axis]}) > INT32_MAX / 4) {
      return std::nullopt;
    }
    const auto input = static_cast<int>(x.shape[axis + 2]);
    const auto before = static_cast<int>(window.before[axis]);
    const auto after = static_cast<int>(window.after[axis]);
    const bool pads = parameters.mode == PoolMode::average;
    *from_last[window.size.size() - 1 - axis] = {
        .input = input,
        .outputs = static_cast<int>(y.shape[axis + 2]),
        .window = static_cast<int>(window.size[axis]),
        .before = before,
        .stride = Divisor(window.stride[axis]),
        .counted_range = {pads ? -before : 0, pads ? input + after : input}};
  }
  return pool;
}

}  // namespace cuactor::detail
