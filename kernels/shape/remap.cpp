// Pad, tile and flip, each as a `Mapping`.

#include <algorithm>
#include <cstring>

#include <cuactor/kernels/fill/fill.hpp>
#include <cuactor/kernels/shape/enqueue.hpp>
#include <cuactor/kernels/shape/remap.hpp>
#include <cuactor/kernels/shape/shape.hpp>

namespace cuactor::detail {
namespace rearrange {
namespace {

Result<void> enqueue_mapping(DeviceStream& stream, Mapping mapping, FillParameters value = {}) {
  WidestUnit constant{};
  const auto element = static_cast<std::size_t>(mapping.unit);
  for (std::size_t start = 0; start < sizeof constant; start += element) {
    std::memcpy(reinterpret_cast<std::byte*>(&constant) + start, &value.pattern, element);
  }
  mapping.simplify();
  Result<void> status;
  visit_unit(mapping.unit,
             [&]<class Unit>() { status = enqueue_items(stream, Remap<Unit>(mapping, constant)); });
  return status;
}

Result<void> launch_pad(DeviceStream& stream, const Arguments& arguments) {
  const auto given = arguments.parameters<PadParameters>();
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[1];
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (AxisPadding(given, axis).kept(x.shape[axis]) == 0) {
      return fill_kernel.on(stream.backend()).launch(stream, {{y}, bytes_of(given.value)});
    }
  }
  Mapping mapping(x, y);
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const AxisPadding padding(given, axis);
    mapping.crop(axis, std::max<std::int64_t>(-padding.before, 0), padding.kept(x.shape[axis]));
    mapping.axes[axis].before = std::max<std::int64_t>(padding.before, 0);
    mapping.axes[axis].mode = given.mode;
  }
  return enqueue_mapping(stream, mapping, given.value);
}

Result<void> launch_tile(DeviceStream& stream, const Arguments& arguments) {
  Mapping mapping(arguments.tensors[0], arguments.tensors[1]);
  for (AxisMap& axis : mapping.axes) {
    axis.mode = PadMode::wrap;
  }
  return enqueue_mapping(stream, mapping);
}

Result<void> launch_flip(DeviceStream& stream, const Arguments& arguments) {
  Mapping mapping(arguments.tensors[0], arguments.tensors[1]);
  const auto given = arguments.parameters<FlipParameters>();
  const std::int64_t rank = std::ssize(arguments.tensors[0].shape);
  for (const std::int64_t axis : given.axes) {
    mapping.flip(static_cast<std::size_t>(axis < 0 ? axis + rank : axis));
  }
  return enqueue_mapping(stream, mapping);
}

}  // namespace
}  // namespace rearrange

const Kernel pad_kernel{.mock = {.launch = rearrange::launch_pad},
                        .cuda = {.launch = rearrange::launch_pad},
                        .name = "pad"};
const Kernel tile_kernel{.mock = {.launch = rearrange::launch_tile},
                         .cuda = {.launch = rearrange::launch_tile},
                         .name = "tile"};
const Kernel flip_kernel{.mock = {.launch = rearrange::launch_flip},
                         .cuda = {.launch = rearrange::launch_flip},
                         .name = "flip"};

}  // namespace cuactor::detail
