#include <algorithm>
#include <vector>

#include <cuactor/models/operators/vision/choices.hpp>
#include <cuactor/models/operators/vision/sliding_window.hpp>

namespace cuactor::detail::ir {
namespace {

constexpr std::int64_t largest_spatial_figure = std::int64_t{1} << 30;

}  // namespace

AutoPad auto_pad_of(const Attributes& attributes) {
  return meaning_of<AutoPad>(attributes, "auto_pad",
                             {{"NOTSET", AutoPad::not_set},
                              {"", AutoPad::not_set},
                              {"VALID", AutoPad::valid},
                              {"SAME_UPPER", AutoPad::same_upper},
                              {"SAME_LOWER", AutoPad::same_lower}});
}

Dims spatial_figures(std::string_view name, std::span<const std::int64_t> figures, std::size_t rank,
                     std::int64_t least) {
  if (figures.size() != rank) {
    reject("{} has {} figures, but must have {}", name, figures.size(), rank);
  }
  for (const std::int64_t figure : figures) {
    if (figure < least) {
      reject("{} holds {}, but each figure must be at least {}", name, figure, least);
    }
    if (figure > largest_spatial_figure) {
      decline("{} holds {}, but at most {} is supported", name, figure, largest_spatial_figure);
    }
  }
  return to_dims(figures);
}

Dims spatial_attribute(const Attributes& attributes, std::string_view name, std::size_t rank,
                       std::int64_t least) {
  const std::vector<std::int64_t> figures = attributes.integers(name);
  return figures.empty() ? Dims::filled(rank, least) : spatial_figures(name, figures, rank, least);
}

Dims spatial_sizes(const Dims& shape) {
  if (shape.size() < 3) {
    reject("an input has shape {}, but must have at least 3 axes", shape);
  }
  return spatial_figures("an input's shape", {shape.begin() + 2, shape.end()}, shape.size() - 2, 0);
}

Window stated_window(const Attributes& attributes, std::span<const std::int64_t> size,
                     std::size_t rank, std::size_t most_axes) {
  if (rank > most_axes) {
    decline("it has {} spatial axes, but at most {} are supported", rank, most_axes);
  }
  const Dims pads = auto_pad_of(attributes) == AutoPad::not_set
                        ? spatial_attribute(attributes, "pads", 2 * rank, 0)
                        : Dims::filled(2 * rank, 0);
  return {.size = spatial_figures("the kernel's shape", size, rank, 1),
          .before = Dims(std::span(pads.begin(), rank)),
          .after = Dims(std::span(pads.begin() + rank, rank)),
          .stride = spatial_attribute(attributes, "strides", rank, 1),
          .dilation = spatial_attribute(attributes, "dilations", rank, 1)};
}

Window window_over(const Dims& x, const Attributes& attributes,
                   std::span<const std::int64_t> size) {
  const Dims input = spatial_sizes(x);
  Window window = stated_window(attributes, size, input.size());
  const AutoPad auto_pad = auto_pad_of(attributes);
  if (auto_pad == AutoPad::same_upper || auto_pad == AutoPad::same_lower) {
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
      // A window starts at every multiple of the stride within x, and the last one must fit.
      const std::int64_t last_start = (input[axis] - 1) / window.stride[axis] * window.stride[axis];
      const std::int64_t missing = last_start + extent_of(window, axis) - input[axis];
      split_padding(window, axis, std::max<std::int64_t>(missing, 0), auto_pad);
    }
  }
  return window;
}

std::int64_t extent_of(const Window& window, std::size_t axis) {
  return ((window.size[axis] - 1) * window.dilation[axis]) + 1;
}

void split_padding(Window& window, std::size_t axis, std::int64_t total, AutoPad auto_pad) {
  window.before[axis] = auto_pad == AutoPad::same_upper ? total / 2 : total - (total / 2);
  window.after[axis] = total - window.before[axis];
}

Padding padding_of(const Window& window) {
  return Padding::ends(window.before, window.after);
}

void check_window_attributes(const Node& node) {
  static_cast<void>(auto_pad_of(node.attributes));
  if (const std::vector<std::int64_t> size = node.attributes.integers("kernel_shape");
      !size.empty()) {
    static_cast<void>(stated_window(node.attributes, size, size.size()));
  }
}

}  // namespace cuactor::detail::ir
