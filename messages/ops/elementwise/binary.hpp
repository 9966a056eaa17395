#pragma once

#include <cuactor/messages/ops/elementwise/call.hpp>
#include <cuactor/messages/ops/elementwise/tensor_or_number.hpp>

namespace cuactor {

/// y = op(a, b), element by element. The inputs broadcast as those of `Add` do, and one of them may
/// be a number. `BinaryOp` says which dtypes each operation takes. Integers wrap on overflow.
template <ElementOrAny T>
struct Binary {
  BinaryOp op{};
  TensorOrNumber<T> a{};
  TensorOrNumber<T> b{};
  /// Of `output_shape()`. It may be a or b itself, but must not overlap them otherwise.
  Tensor<T> y{};

  /// The shape that y must have, or what is wrong with a and b. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::elementwise::result_shape(
        op, {detail::elementwise::tensor_of(a), detail::elementwise::tensor_of(b)});
  }
};

/// y says where a is equal to b, less than b, and so on. A number is first rounded to the tensor's
/// dtype. In all else it is like `Binary`.
template <ElementOrAny T>
struct Compare {
  CompareOp op{};
  TensorOrNumber<T> a{};
  TensorOrNumber<T> b{};
  Tensor<Boolean> y{};

  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::elementwise::result_shape(
        op, {detail::elementwise::tensor_of(a), detail::elementwise::tensor_of(b)});
  }
};

namespace detail {
namespace elementwise {

template <class Request>
Future<void> submit_binary(SubmitQueue& queue, Request& request) {
  return submit_call(
      queue, request_kind(request.op),
      {reads_input("a", request.a), reads_input("b", request.b), writes("y", request.y)},
      Parameters{request.op, {number_of(request.a), number_of(request.b)}});
}

template <class Request>
auto make_binary_output(OutputMaker& maker, Request& request) {
  return maker.make(request.y, request.output_shape(),
                    largest_input({tensor_of(request.a), tensor_of(request.b)}));
}

}  // namespace elementwise

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Binary<T>& request) {
  return elementwise::submit_binary(queue, request);
}

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Compare<T>& request) {
  return elementwise::submit_binary(queue, request);
}

template <ElementOrAny T>
Tensor<T> make_outputs(OutputMaker& maker, Binary<T>& request) {
  return elementwise::make_binary_output(maker, request);
}

template <ElementOrAny T>
Tensor<Boolean> make_outputs(OutputMaker& maker, Compare<T>& request) {
  return elementwise::make_binary_output(maker, request);
}

}  // namespace detail
}  // namespace cuactor
