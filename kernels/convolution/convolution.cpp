#include <algorithm>
#include <utility>

#include <cuactor/kernels/convolution/convolution.hpp>
#include <cuactor/kernels/core/host.hpp>
#include <cuactor/kernels/reduction/parameters.hpp>

namespace cuactor::detail {
namespace {

void insert(Dims& dims, std::size_t place, std::int64_t value) {
  dims.push_back(value);
  for (std::size_t axis = dims.size() - 1; axis > place; --axis) {
    dims[axis] = dims[axis - 1];
  }
  dims[place] = value;
}

TensorView tensor_or_none(const Arguments& arguments, std::size_t index) {
  TensorView none;
  none.present = false;
  return index < arguments.tensors.size() ? arguments.tensors[index] : none;
}

}  // namespace

Convolution::Convolution(const Arguments& arguments)
    : ConvParameters(arguments.parameters<ConvParameters>()),
      x(arguments.tensors[0]),
      w(arguments.tensors[1]),
      y(arguments.tensors[2]),
      bias(tensor_or_none(arguments, 3)),
      residual(tensor_or_none(arguments, 4)) {}

Arguments Convolution::bias_sum() const {
  ReduceParameters sum{.axes = {0}, .blend = blend};
  for (std::int64_t axis = 2; axis < std::ssize(y.shape); ++axis) {
    sum.axes.push_back(axis);
  }
  return {{y, bias}, bytes_of(sum)};
}

std::vector<std::byte> Convolution::timing_key() const {
  // An activation's numbers do not change how long it takes.
  struct Key {
    Window window;
    std::int64_t groups;
    Activation activation;
    Blend blend;
  };
  return bytes_of(Key{window, groups, activation.kind, blend});
}

void Convolution::raise_rank(std::size_t spatial_rank) {
  while (window.size.size() < spatial_rank) {
    for (TensorView* tensor : {&x, &w, &y, &residual}) {
      if (tensor->present) {
        insert(tensor->shape, 2, 1);
        insert(tensor->strides, 2, 0);
      }
    }
    for (Dims* steps : {&window.size, &window.stride, &window.dilation}) {
      insert(*steps, 0, 1);
    }
    insert(window.before, 0, 0);
    insert(window.after, 0, 0);
  }
}

void Convolution::merge_patch_rows() {
  constexpr std::int64_t multiple = 8;
  const std::size_t last = window.size.size() - 1;
  const std::int64_t size = window.size[last];
  if (groups != 1 || x.shape[1] % multiple == 0 || x.shape[1] * size % multiple != 0 ||
      window.stride[last] != size || window.dilation[last] != 1 || window.before[last] != 0 ||
      window.after[last] != 0 || x.shape[last + 2] % size != 0 ||
      !x.is_packed(Format::channels_last) || !w.is_packed(Format::channels_last)) {
    return;
  }
  for (TensorView* tensor : {&x, &w}) {
    tensor->shape[1] *= size;
    tensor->shape[last + 2] /= size;
    tensor->strides = Layout::packed(tensor->shape, Format::channels_last).strides;
  }
  window.size[last] = window.stride[last] = 1;
}

bool Convolution::is_pointwise() const {
  const Dims ones = Dims::filled(window.size.size(), 1);
  const Dims zeros = Dims::filled(window.size.size(), 0);
  return window.size == ones && window.stride == ones && window.before == zeros &&
         window.after == zeros;
}

double Convolution::products() const {
  const std::int64_t depth = w.count() == 0 ? 0 : w.count() / w.shape[0];
  return static_cast<double>(y.count()) * static_cast<double>(depth);
}

std::optional<Convolution> Convolution::gradient_as_forward() const {
  Convolution forward = *this;
  std::swap(forward.x, forward.y);
  if (groups == 1) {
    std::swap(forward.w.shape[0], forward.w.shape[1]);
    std::swap(forward.w.strides[0], forward.w.strides[1]);
  } else if (groups != x.shape[1] || groups != y.shape[1]) {
    return std::nullopt;
  }
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const std::int64_t reach = (window.size[axis] - 1) * window.dilation[axis];
    if (window.stride[axis] != 1 || std::max(window.before[axis], window.after[axis]) > reach) {
      return std::nullopt;
    }
    forward.window.before[axis] = reach - window.before[axis];
    forward.window.after[axis] = reach - window.after[axis];
  }
  forward.flipped = true;
  return forward;
}

Convolution Convolution::evened() const {
  Convolution even = *this;
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const auto [less, more] = std::minmax(window.before[axis], window.after[axis]);
    even.x.shape[axis + 2] += more - less;
    even.window.before[axis] = less;
    even.window.after[axis] = less;
  }
  return even;
}

TensorView Convolution::x_within(TensorView grown) const {
  std::int64_t start = 0;
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    const std::int64_t zeros = std::max<std::int64_t>(window.before[axis] - window.after[axis], 0);
    start += zeros * grown.strides[axis + 2];
  }
  grown.shape = x.shape;
  grown.data = static_cast<std::byte*>(grown.data) +
               (static_cast<std::size_t>(start) * size_of(grown.dtype));
  return grown;
}

const Kernel conv_forward_kernel{.mock = {.build = build_on_host<convolve_on_host>},
                                 .cuda = {.build = CUACTOR_IF_CUDA(build_conv_on_cuda)},
                                 .name = "conv_forward"};
const Kernel conv_backward_data_kernel{
    .mock = {.build = build_on_host<data_gradient_on_host>},
    .cuda = {.build = CUACTOR_IF_CUDA(build_data_gradient_on_cuda)},
    .name = "conv_backward_data"};
const Kernel conv_backward_filter_kernel{
    .mock = {.build = build_on_host<filter_gradient_on_host>},
    .cuda = {.build = CUACTOR_IF_CUDA(build_filter_gradient_on_cuda)},
    .name = "conv_backward_filter"};

}  // namespace cuactor::detail
