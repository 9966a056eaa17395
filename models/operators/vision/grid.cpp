#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/ops/indexing/range.hpp>
#include <cuactor/messages/ops/matmul.hpp>
#include <cuactor/messages/ops/vision/grid_sample.hpp>
#include <cuactor/models/operators/elementwise/operands.hpp>
#include <cuactor/models/operators/vision/choices.hpp>
#include <cuactor/models/operators/vision/rows.hpp>
#include <cuactor/models/operators/vision/sliding_window.hpp>

namespace cuactor::detail::ir {
namespace {

GridSample<Any> grid_sample_with_modes(const Attributes& attributes) {
  // Opset 20 dropped the "bi" from two names.
  return {.interpolation = meaning_of<Interpolation>(attributes, "mode",
                                                     {{"linear", Interpolation::linear},
                                                      {"bilinear", Interpolation::linear},
                                                      {"nearest", Interpolation::nearest},
                                                      {"cubic", Interpolation::cubic},
                                                      {"bicubic", Interpolation::cubic}}),
          .padding = meaning_of<GridPadding>(attributes, "padding_mode",
                                             {{"zeros", GridPadding::zeros},
                                              {"border", GridPadding::border},
                                              {"reflection", GridPadding::reflection}}),
          .align_corners = attributes.flag("align_corners")};
}

void check_grid_sample_node(const Node& node) {
  static_cast<void>(grid_sample_with_modes(node.attributes));
}

void lower_grid_sample(OperatorCall& call) {
  if (!dtypes::floating.contains(call.dtype(0)) || call.shape(0).size() > 2 + max_spatial_rank) {
    decline("x is {} {}, but only floating types with at most {} spatial axes are supported",
            to_string(call.dtype(0)), call.shape(0), max_spatial_rank);
  }
  GridSample<Any> sample = grid_sample_with_modes(call.attributes());
  sample.x = call.input(0);
  sample.grid = call.input(1);
  call.set_output(0, call.compute(sample));
}

/// A row (x, y, 1) or (x, y, z, 1) for each pixel of an image, where x runs from -1 to 1 along the
/// last axis.
AnyTensor homogeneous_pixels(OperatorCall& call, const Dims& image, DType dtype) {
  const auto rank = static_cast<std::int64_t>(image.size());
  const bool align_corners = call.attributes().flag("align_corners");
  const AnyTensor rows = copy_of(call, filled_with(call, dtype, {count_of(image), rank + 1}, 1));
  for (std::size_t axis = 0; axis < image.size(); ++axis) {
    const auto size = static_cast<double>(image[axis]);
    const double step = size <= 1 ? 1 : 2 / (align_corners ? size - 1 : size);
    const AnyTensor along = call.sender().uninitialized(dtype, {image[axis]});
    call.send(Range<Any>{.y = along, .start = -step * (size - 1) / 2, .step = step});
    Dims lined_up = Dims::filled(image.size(), 1);
    lined_up[axis] = image[axis];
    const AnyTensor column = rows.select(1, rank - 1 - static_cast<std::int64_t>(axis));
    call.send(Copy<Any>{along.reshape(lined_up).expand(image), column.reshape(image)});
  }
  return rows;
}

void lower_affine_grid(OperatorCall& call) {
  const Dims size = to_dims(call.host_input(1).to_integers());
  const auto rank = std::ssize(size) - 2;
  if ((rank != 2 && rank != 3) || call.shape(0) != Dims{size[0], rank, rank + 1}) {
    reject("theta of shape {} does not fit the size {}", call.shape(0), size);
  }
  const Dims image = spatial_sizes(size);
  const DType dtype = math::working_dtype(call.dtype(0));
  const AnyTensor pixels = call.once(fmt::format("pixels {} {}", image, to_string(dtype)), {},
                                     [&] { return homogeneous_pixels(call, image, dtype); });
  const AnyTensor theta = as_dtype(call, call.input(0), dtype);
  const AnyTensor points = call.compute(Matmul<Any>{.a = pixels, .b = theta.permute({0, 2, 1})});
  Dims shape{size[0]};
  for (const std::int64_t length : image) {
    shape.push_back(length);
  }
  shape.push_back(rank);
  call.set_output(0, as_dtype(call, points.reshape(shape), call.dtype(0)));
}

}  // namespace

std::vector<Operator> grid_rows() {
  return {
      {.type = "AffineGrid",
       .since = 20,
       .lower = lower_affine_grid,
       .inputs = 2,
       .attributes = "align_corners",
       .host_inputs = {1}},
      {.type = "GridSample",
       .since = 16,
       .lower = lower_grid_sample,
       .inputs = 2,
       .attributes = "align_corners mode padding_mode",
       .check = check_grid_sample_node,
       .limits = "Floating types only. At most 3 spatial axes."},
  };
}

}  // namespace cuactor::detail::ir
