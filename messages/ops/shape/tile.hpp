#pragma once

#include <cuactor/kernels/shape/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {
Result<Dims> tile_output_shape(const TensorRef& x, const Dims& repeats);
}  // namespace detail

/// Repeats the whole of x along each axis: `1 2` twice is `1 2 1 2`. Both tensors may have any
/// strides. To repeat an axis of size one, `Tensor::expand` needs no copy.
template <ElementOrAny T>
struct Tile {
  Tensor<T> x{};
  /// Of `output_shape()`. It must not overlap x.
  Tensor<T> y{};
  /// One count for each of x's axes, at least 0.
  Dims repeats{};

  /// The shape that y must have, or what is wrong with x and the repeats. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::tile_output_shape(detail::Tensors::ref(x), repeats);
  }
};

namespace detail {

extern const RequestKind tile_kind;

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Tile<T>& request) {
  return submit_call(queue, tile_kind, {reads("x", request.x), writes("y", request.y)},
                     TileParameters{request.repeats});
}

}  // namespace detail
}  // namespace cuactor
