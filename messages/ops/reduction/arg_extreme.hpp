#pragma once

#include <cstdint>

#include <cuactor/kernels/reduction/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {

const RequestKind& arg_extreme_kind(ReduceOp op);

Result<Dims> arg_extreme_shape(ReduceOp op, const TensorRef& x, std::int64_t axis, bool keep_axis);

}  // namespace detail

/// Where along an axis x is largest or smallest: see `ArgMax` and `ArgMin`. In both, NaN wins.
template <ElementOrAny T, ReduceOp op>
  requires(op == ReduceOp::max || op == ReduceOp::min)
struct ArgExtreme {
  Tensor<T> x{};
  /// Of `output_shape()`, and of i32 or i64. `compute` makes it i64.
  AnyTensor y{};
  /// A negative one counts from the last. It must not be empty.
  std::int64_t axis = -1;
  /// Whether the axis stays in y with size one.
  bool keep_axis = false;
  /// Whether the last of several equal elements is taken, and not the first.
  bool last_index = false;

  /// The shape that y must have, or what is wrong with x and the axis. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::arg_extreme_shape(op, detail::Tensors::ref(x), axis, keep_axis);
  }
};

/// The index of the largest element along an axis.
template <ElementOrAny T>
using ArgMax = ArgExtreme<T, ReduceOp::max>;

/// The index of the smallest element along an axis.
template <ElementOrAny T>
using ArgMin = ArgExtreme<T, ReduceOp::min>;

namespace detail {

template <ElementOrAny T, ReduceOp op>
Future<void> submit(SubmitQueue& queue, ArgExtreme<T, op>& request) {
  return submit_call(queue, arg_extreme_kind(op),
                     {reads("x", request.x), writes("y", request.y).of(dtypes::index)},
                     ReduceParameters{.axes = {request.axis},
                                      .keep_axes = request.keep_axis ? 1 : 0,
                                      .op = op,
                                      .result = request.last_index ? ReduceResult::last_index
                                                                   : ReduceResult::first_index});
}

template <ElementOrAny T, ReduceOp op>
AnyTensor make_outputs(OutputMaker& maker, ArgExtreme<T, op>& request) {
  return maker.make(request.y, request.output_shape(), DType::i64);
}

}  // namespace detail
}  // namespace cuactor
