// Operators that put the elements of windows back into an image, by a scatter into zeros.

#include <cuactor/messages/ops/elementwise.hpp>
#include <cuactor/messages/ops/indexing/range.hpp>
#include <cuactor/messages/ops/indexing/scatter.hpp>
#include <cuactor/messages/ops/window.hpp>
#include <cuactor/models/lowering/toolkit.hpp>
#include <cuactor/models/operators/vision/rows.hpp>
#include <cuactor/models/operators/vision/sliding_window.hpp>

namespace cuactor::detail::ir {
namespace {

AnyTensor zeros_to_scatter_into(OperatorCall& call, const Dims& shape) {
  return copy_of(call, filled_with(call, call.dtype(0), shape, 0));
}

Dims unpooled_shape(const OperatorCall& call) {
  const Dims& x = call.shape(0);
  const Window window = stated_window(call.attributes(), call.attributes().integers("kernel_shape"),
                                      spatial_sizes(x).size(), 4);
  if (call.has_input(2)) {
    const Dims stated = to_dims(call.host_input(2).to_integers());
    if (stated.size() != x.size()) {
      reject("output_shape is {}, but x has shape {}", stated, x);
    }
    return stated;
  }
  Dims y = x;
  for (std::size_t axis = 0; axis < window.size.size(); ++axis) {
    y[axis + 2] = ((x[axis + 2] - 1) * window.stride[axis]) + window.size[axis] -
                  window.before[axis] - window.after[axis];
  }
  return y;
}

void lower_max_unpool(OperatorCall& call) {
  if (call.shape(1) != call.shape(0)) {
    reject("the indices have shape {}, but x has {}", call.shape(1), call.shape(0));
  }
  const AnyTensor y = zeros_to_scatter_into(call, unpooled_shape(call));
  const Dims flat{count_of(call.shape(0))};
  call.send(Scatter<Any>{.updates = reshaped(call, call.input(0), flat),
                         .indices = reshaped(call, call.input(1), flat),
                         .destination = y.reshape({y.size()}),
                         .status = call.index_status()});
  call.set_output(0, y);
}

/// Where the points of a lattice lie in a row-major image, as a vector. Along each axis there are
/// `counts` points, `steps` apart, and all are within the image.
AnyTensor lattice_offsets(OperatorCall& call, const Dims& image, const Dims& counts,
                          const Dims& steps) {
  AnyTensor offsets = filled_with(call, DType::i64, {1}, 0);
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    if (counts[axis] > 1) {
      const AnyTensor along = call.sender().uninitialized(DType::i64, {counts[axis]});
      call.send(Range<Any>{.y = along, .step = steps[axis] * count_of(image, axis + 1)});
      offsets =
          call.compute(Binary<Any>{BinaryOp::add, offsets.reshape({-1, 1}), along}).reshape({-1});
    }
  }
  return offsets;
}

/// x is [N, C * taps, windows]. Each element is added to the pixel that its tap covers.
void lower_col2im(OperatorCall& call) {
  const Dims& x = shape_with_rank(call, 0, 3, 3);
  const std::size_t rank = call.host_input(1).size();
  const Window window = stated_window(call.attributes(), call.host_input(2).to_integers(), rank);
  const Dims image = spatial_figures("image_shape", call.host_input(1).to_integers(), rank, 0);
  const std::int64_t taps = count_of(window.size);
  Dims shape{x[0], x[1] / taps};
  Dims padded = shape;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    shape.push_back(image[axis]);
    padded.push_back(window.before[axis] + image[axis] + window.after[axis]);
  }
  const Dims windows = spatial_sizes(slide_window(window, shape, "block_shape").value());
  if (x[1] % taps != 0 || x[2] != count_of(windows)) {
    reject("the input has shape {}, but must be [N, C * {}, {}]", x, taps, count_of(windows));
  }

  AnyTensor y = zeros_to_scatter_into(call, padded);
  if (y.size() > 0) {
    const Dims canvas = spatial_sizes(padded);
    const AnyTensor within_window = lattice_offsets(call, canvas, window.size, window.dilation);
    const AnyTensor starts = lattice_offsets(call, canvas, windows, window.stride);
    call.send(Scatter<Any>{
        .updates = reshaped(call, call.input(0), {shape[0], shape[1], taps, x[2]}),
        .indices = call.compute(Binary<Any>{BinaryOp::add, within_window.reshape({-1, 1}), starts}),
        .destination = y.reshape({shape[0], shape[1], -1}),
        .status = call.index_status(),
        .axis = 2,
        .reduction = ScatterReduction::add});
  }
  for (std::size_t axis = 0; axis < rank; ++axis) {
    y = y.slice(static_cast<std::int64_t>(axis) + 2, window.before[axis],
                window.before[axis] + image[axis]);
  }
  call.set_output(0, y);
}

}  // namespace

std::vector<Operator> unpooling_rows() {
  return {
      {.type = "Col2Im",
       .since = 18,
       .lower = lower_col2im,
       .inputs = 3,
       .attributes = "dilations pads strides",
       .host_inputs = {1, 2},
       .limits = "At most 3 spatial axes."},
      {.type = "MaxUnpool",
       .since = 9,
       .lower = lower_max_unpool,
       .inputs = 3,
       .attributes = "kernel_shape pads strides",
       .host_inputs = {2},
       .limits = "At most 4 spatial axes."},
  };
}

}  // namespace cuactor::detail::ir
