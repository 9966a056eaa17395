#pragma once

#include <cuactor/base/scalar.hpp>
#include <cuactor/kernels/shape/parameters.hpp>
#include <cuactor/messages/ops/copy.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {
Result<Dims> pad_output_shape(const TensorRef& x, const PadParameters& parameters);
}  // namespace detail

/// Adds elements at the ends of x's axes, or takes some away. Both tensors may have any strides.
template <ElementOrAny T>
struct Pad {
  Tensor<T> x{};
  /// Of `output_shape()`. It must not overlap x.
  Tensor<T> y{};
  /// How many elements to add at that end of each of x's axes. Left empty, none. A negative amount
  /// crops, and what is left is then padded.
  Dims before{};
  Dims after{};
  PadMode mode = PadMode::constant;
  /// For `PadMode::constant`. For an `AnyTensor`, it is converted as `Cast` does.
  ValueOf<T> value{};

  /// The shape that y must have, or what is wrong with x and the options. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::pad_output_shape(detail::Tensors::ref(x), {before, after, mode});
  }
};

namespace detail {

extern const RequestKind pad_kind;

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Pad<T>& request) {
  PadParameters parameters{request.before, request.after, request.mode};
  if (is_known(request.x.dtype())) {
    parameters.value = fill_parameters(request.x.dtype(), request.value);
  }
  return submit_call(queue, pad_kind, {reads("x", request.x), writes("y", request.y)}, parameters);
}

}  // namespace detail
}  // namespace cuactor
