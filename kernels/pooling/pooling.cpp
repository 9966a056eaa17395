#include <vector>

#include <cuactor/kernels/common/host_loop.hpp>
#include <cuactor/kernels/common/reduction.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/epilogue/sums.hpp>
#include <cuactor/kernels/general_pooling/general_pooling.hpp>
#include <cuactor/kernels/pooling/gradient.hpp>
#include <cuactor/kernels/pooling/pooling.hpp>

namespace cuactor::detail {
namespace {

template <class Combine, class T>
void pool(T* y, const T* x, const PoolGeometry& geometry) {
  geometry.outputs.for_each([&](const PoolGeometry::Outputs::Offsets& output) {
    const PoolBox box = geometry.box(output);
    auto reduced = Combine::template identity<double>();
    box.for_each([&](std::int64_t at) { reduced = Combine{}(reduced, convert<double>(x[at])); });
    store_results<1>(y + output[0], geometry.blend,
                     [&](int /*component*/) { return reduced / geometry.divisor<double>(output); });
  });
}

void pool_on_host(const Arguments& arguments) {
  if (needs_general_pool(arguments)) {
    HostLoop{}(arguments.tensors[1].count(), GeneralPool(arguments));
    return;
  }
  const TensorView& x = arguments.tensors[0];
  const TensorView& y = arguments.tensors[1];
  const auto geometry = PoolGeometry::of(x, y, arguments.parameters<PoolParameters>());
  visit_floating_or_int8(x.dtype, [&]<class T>() {
    const auto run = geometry.mode == PoolMode::max ? pool<Maximum, T> : pool<Sum, T>;
    run(static_cast<T*>(y.data), static_cast<const T*>(x.data), geometry);
  });
}

void pool_backward_on_host(const Arguments& arguments) {
  const TensorView& x = arguments.tensors[0];
  const TensorView& dy = arguments.tensors[1];
  const TensorView& dx = arguments.tensors[2];
  const auto given = arguments.parameters<PoolParameters>();
  std::vector<std::int64_t> winners(
      static_cast<std::size_t>(given.mode == PoolMode::max ? dy.count() : 0));
  if (is_dilated(given)) {
    run_general_pool_backward(arguments, winners.data(), HostLoop{});
    return;
  }
  const auto gradient = PoolGradient::of(x.present ? x : dx, dy, dx, given);
  HostLoop{}(std::ssize(winners), NoteWinners{gradient.geometry, AnyElements(x), winners.data()});
  visit_floating(dx.dtype, [&]<class T>() {
    gradient.inputs.for_each([&](const PoolGradient::Inputs::Offsets& input) {
      gradient.gather<double, 1>(static_cast<T*>(dx.data), static_cast<const T*>(dy.data),
                                 winners.data(), input);
    });
  });
}

/// A layout of `shape` that moves through `tensor`'s samples and channels, and nothing else.
Layout channels_of(const Layout& tensor, const Dims& shape) {
  Layout channels{.shape = shape, .strides = Dims::filled(shape.size(), 0)};
  channels.strides[0] = tensor.strides[0];
  channels.strides[1] = tensor.strides[1];
  return channels;
}

}  // namespace

PoolGeometry PoolGeometry::of(const Layout& x, const Layout& y, const PoolParameters& parameters) {
  const Window& window = parameters.window;
  const Layout still{.shape = y.shape, .strides = Dims::filled(y.rank(), 0)};
  const Layout channels = channels_of(x, y.shape);

  std::array<Layout, max_spatial_rank> starts{still, still, still};
  std::array<Axis, max_spatial_rank> axes{};
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const std::size_t place = max_spatial_rank - window.size.size() + axis;
    starts[place].strides[axis + 2] = window.stride[axis];
    axes[place] = {.input = x.shape[axis + 2],
                   .x_stride = x.strides[axis + 2],
                   .window = window.size[axis],
                   .before = window.before[axis],
                   .after = window.after[axis],
                   .dilation = window.dilation[axis]};
  }
  const auto& [depth, height, width] = starts;
  return {.outputs = Outputs({&y, &channels, &depth, &height, &width}),
          .axes = axes,
          .mode = parameters.mode,
          .blend = parameters.blend};
}

PoolGradient PoolGradient::of(const Layout& x, const Layout& dy, const Layout& dx,
                              const PoolParameters& parameters) {
  const Layout winners =
      Layout::packed(dy.shape, dx.strides[1] == 1 ? Format::channels_last : Format::row_major);
  const Layout still{.shape = dx.shape, .strides = Dims::filled(dx.rank(), 0)};
  std::array<Layout, max_spatial_rank> positions{still, still, still};
  std::array<Axis, max_spatial_rank> axes{};
  for (std::size_t axis = 2; axis < dx.rank(); ++axis) {
    const std::size_t place = max_spatial_rank + axis - dx.rank();
    positions[place].strides[axis] = 1;
    axes[place] = {.outputs = dy.shape[axis],
                   .step = parameters.window.stride[axis - 2],
                   .dy_stride = dy.strides[axis],
                   .winner_stride = winners.strides[axis]};
  }
  const Layout dy_channels = channels_of(dy, dx.shape);
  const Layout winner_channels = channels_of(winners, dx.shape);
  const auto& [depth, height, width] = positions;
  return {.geometry = PoolGeometry::of(x, winners, parameters),
          .inputs = Inputs({&dx, &dy_channels, &winner_channels, &depth, &height, &width}),
          .axes = axes};
}

const Kernel pool_forward_kernel{.mock = {.build = build_on_host<pool_on_host>},
                                 .cuda = {.build = CUACTOR_IF_CUDA(plan_pool_on_cuda)},
                                 .name = "pool_forward"};
const Kernel pool_backward_kernel{.mock = {.build = build_on_host<pool_backward_on_host>},
                                  .cuda = {.build = CUACTOR_IF_CUDA(plan_pool_backward_on_cuda)},
                                  .name = "pool_backward"};

}  // namespace cuactor::detail
