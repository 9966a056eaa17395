#pragma once

#include <concepts>
#include <cstdint>

#include <cuactor/kernels/pooling/parameters.hpp>
#include <cuactor/messages/ops/window.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {
template <class T>
concept Poolable = FloatingInt8OrAny<T> || std::same_as<T, std::uint8_t>;

Result<Dims> pooled_shape(const PoolParameters& parameters, const TensorRef& x);

template <class Pool>
PoolParameters pool_parameters(const Pool& request) {
  const Dims& stride = request.stride.empty() ? request.window : request.stride;
  return {.mode = request.mode,
          .window = resolve_window(request.window, request.padding, stride, request.dilation),
          .ceiling = request.ceiling,
          .blend = {request.alpha, request.beta}};
}
}  // namespace detail

/// Slides a window over the one to three spatial axes of x, and writes each window's maximum or
/// average to y. Along an axis, a window spans `extent = (window - 1) * dilation + 1`, and y's size
/// is `(size + before + after - extent) / stride + 1`, rounded down unless `ceiling` is set. A
/// window as large as x makes a global pool.
///
/// Every window must hold an element of x. A NaN in a window gives NaN. Sums are kept in at least
/// f32 (f64 for f64). For i8 and u8 they are exact, and y is rounded to nearest and saturated once.
/// The tensors may have any strides, and must not overlap.
template <detail::Poolable T>
struct PoolForward {
  /// [N, C, ...], whatever its layout in memory.
  Tensor<T> x{};
  /// Of shape `output_shape()`.
  Tensor<T> y{};
  PoolMode mode = PoolMode::max;
  /// One size per spatial axis.
  Dims window{};
  Padding padding{};
  /// Left empty, it is the window.
  Dims stride{};
  /// Rounds y's sizes up, as PyTorch's ceil_mode does: the last window may reach past the padding,
  /// but never starts after x's end.
  bool ceiling = false;
  /// y = alpha * result + beta * y.
  double alpha = 1;
  /// With 0, y is not read.
  double beta = 0;
  /// The distance between a window's taps. Left empty, it is one.
  Dims dilation{};
  /// Optional, for a maximum, and of y's shape. It gets the place in x of the first of each
  /// window's largest elements, or of its last NaN.
  Tensor<std::int64_t> indices{};
  PoolIndexing indexing = PoolIndexing::within_channel;

  /// The shape that y must have, or what is wrong with the other fields. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::pooled_shape(detail::pool_parameters(*this), detail::Tensors::ref(x));
  }
};

/// dx = alpha * gradient + beta * dx, for the `PoolForward` with the same mode and windows. As in
/// PyTorch, a window's gradient goes to the first of its largest elements, or to its last NaN.
template <FloatingOrAny T>
struct PoolBackward {
  /// The forward pass's input. An average does not need it.
  Tensor<T> x{};
  /// Of y's shape.
  Tensor<T> dy{};
  /// Of x's shape. It may be x itself, but must not overlap an input otherwise.
  Tensor<T> dx{};
  PoolMode mode = PoolMode::max;
  Dims window{};
  Padding padding{};
  Dims stride{};
  bool ceiling = false;
  double alpha = 1;
  /// With 0, dx is not read.
  double beta = 0;
  Dims dilation{};
};

namespace detail {

extern const RequestKind pool_forward_kind;
extern const RequestKind pool_backward_kind;

template <Poolable T>
Future<void> submit(SubmitQueue& queue, PoolForward<T>& request) {
  PoolParameters parameters = pool_parameters(request);
  parameters.indexing = request.indexing;
  return submit_call(queue, pool_forward_kind,
                     {reads("x", request.x), writes("y", request.y, request.beta != 0),
                      writes("indices", request.indices).optional()},
                     parameters);
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, PoolBackward<T>& request) {
  return submit_call(queue, pool_backward_kind,
                     {reads("x", request.x).optional().in_place(), reads("dy", request.dy),
                      writes("dx", request.dx, request.beta != 0)},
                     pool_parameters(request));
}

}  // namespace detail
}  // namespace cuactor
