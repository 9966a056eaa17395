#include "families.hpp"
#include "workload.hpp"

namespace cuactor::bench::wide {
namespace {

/// `outer`, then `inner`, and then the row's window.
Dims filter_shape(const Row& row, std::int64_t outer, std::int64_t inner) {
  Dims shape{outer, inner};
  for (const std::int64_t size : row.spatial("window")) {
    shape.push_back(size);
  }
  return shape;
}

AnyTensor filter(const Workload& work, const Dims& shape, std::int64_t channels) {
  for (const std::int64_t size : work.row.spatial("window")) {
    channels *= size;
  }
  return work.weights("w", shape, channels);
}

AnyTensor optional_bias(const Workload& work, std::int64_t size) {
  return work.row.has("bias") ? work.input("bias", {size}) : AnyTensor();
}

template <class Convolution>
Convolution with_geometry(const Row& row, Convolution request) {
  request.padding = row.spatial("pad", "0");
  request.stride = row.spatial("stride", "1");
  request.dilation = row.spatial("dilation", "1");
  request.groups = row.integer("groups", "1");
  return request;
}

void conv(Workload& work) {
  const Row& row = work.row;
  const AnyTensor x = work.input("x");
  const std::int64_t channels = x.shape()[1] / row.integer("groups", "1");
  const AnyTensor w = filter(work, filter_shape(row, row.integer("out"), channels), channels);
  ConvForward<Any> forward = with_geometry(row, ConvForward<Any>{.x = x, .w = w});
  forward.bias = optional_bias(work, w.shape()[0]);
  forward.activation = work.activation();
  const Dims shape = forward.output_shape().value();
  if (work.is_forward()) {
    forward.residual = row.has("residual") ? work.input("residual", shape) : AnyTensor();
    work.time_y(forward);
    return;
  }
  const AnyTensor dy = work.input("dy", shape);
  if (row.direction == "data") {
    work.time(
        with_geometry(row, ConvBackwardData<Any>{.dy = dy, .w = w, .dx = work.output_like(x)}));
    return;
  }
  ConvBackwardFilter<Any> backward{.x = x, .dy = dy, .dw = work.output_like(w)};
  backward.dbias = row.has("bias") ? work.output_like(forward.bias) : AnyTensor();
  work.time(with_geometry(row, backward));
}

void conv_transpose(Workload& work) {
  const Row& row = work.row;
  const AnyTensor x = work.input("x");
  const std::int64_t out = row.integer("out");
  const Dims shape = filter_shape(row, x.shape()[1], out / row.integer("groups", "1"));
  work.time_y(with_geometry(row, ConvTranspose<Any>{.x = x,
                                                    .w = filter(work, shape, x.shape()[1]),
                                                    .bias = optional_bias(work, out),
                                                    .activation = work.activation()}));
}

/// The same values, stored transposed if the layout's letter for this factor is `t`.
AnyTensor stored_as(const Workload& work, std::size_t factor, const AnyTensor& matrix) {
  if (work.row.layout.at(factor) != 't') {
    return matrix;
  }
  Dims order;
  for (std::size_t axis = 0; axis < matrix.rank(); ++axis) {
    order.push_back(static_cast<std::int64_t>(axis));
  }
  std::swap(order[order.size() - 2], order[order.size() - 1]);
  return work.gpu.compute(Copy<Any>{.source = matrix.permute(order)}, {.format = Format::row_major})
      .permute(order);
}

void matmul(Workload& work) {
  const Dims b = work.row.dims("b");
  work.time_y(Matmul<Any>{.a = stored_as(work, 0, work.input("a")),
                          .b = stored_as(work, 1, work.weights("b", b, b[b.size() - 2])),
                          .bias = optional_bias(work, b[b.size() - 1]),
                          .activation = work.activation()});
}

void integer_matmul(Workload& work) {
  const Values bytes{-128, 128};
  work.time_y(
      IntegerMatmul<Any>{.a = stored_as(work, 0, work.input("a", work.row.dims("a"), bytes)),
                         .b = stored_as(work, 1, work.input("b", work.row.dims("b"), bytes))});
}

}  // namespace

Families product_families() {
  return {{"conv", conv},
          {"conv_transpose", conv_transpose},
          {"matmul", matmul},
          {"integer_matmul", integer_matmul}};
}

}  // namespace cuactor::bench::wide
