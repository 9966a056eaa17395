#pragma once

#include <cuactor/kernels/grid_sample/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {
Result<Dims> grid_sampled_shape(const TensorRef& x, const TensorRef& grid);
}

/// Reads x at the points of a grid, as `grid_sample` of PyTorch does, over one to three spatial
/// axes. A point's coordinates run from -1 to 1 across x, and the first is along x's last axis.
///
/// No value in the grid can make it read outside x. A NaN counts as -1, and so does an infinity
/// that would be reflected. The tensors may have any strides, and y must not overlap the others.
template <FloatingOrAny T>
struct GridSample {
  /// [N, C, H, W], or with one or three spatial axes.
  Tensor<T> x{};
  /// [N, rows, columns, 2], or the like for one or three. It may be of any floating type.
  AnyTensor grid{};
  /// [N, C, rows, columns], which is `output_shape()`.
  Tensor<T> y{};
  /// Nearest rounds ties to the even element. The cubic's coefficient is -0.75.
  Interpolation interpolation = Interpolation::linear;
  GridPadding padding = GridPadding::zeros;
  /// Whether -1 and 1 are the centres of the first and the last element, and not their outer edges.
  bool align_corners = false;

  /// The shape that y must have, or what is wrong with x and the grid. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::grid_sampled_shape(detail::Tensors::ref(x), detail::Tensors::ref(grid));
  }
};

namespace detail {

extern const RequestKind grid_sample_kind;

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, GridSample<T>& request) {
  return submit_call(
      queue, grid_sample_kind,
      {reads("x", request.x), reads("grid", request.grid).of(dtypes::floating),
       writes("y", request.y)},
      GridSampleParameters{request.interpolation, request.padding, request.align_corners});
}

}  // namespace detail
}  // namespace cuactor
