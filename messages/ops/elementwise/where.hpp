#pragma once

#include <cuactor/messages/ops/elementwise/binary.hpp>

namespace cuactor {

/// y = a where the condition is true, and b elsewhere. All three broadcast as the inputs of `Add`
/// do, and a and b may both be numbers.
template <ElementOrAny T>
struct Where {
  Tensor<Boolean> condition{};
  TensorOrNumber<T> a{};
  TensorOrNumber<T> b{};
  /// Of `output_shape()`. It may be an input itself, but must not overlap one otherwise.
  Tensor<T> y{};

  /// The shape that y must have, or what is wrong with the inputs. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::elementwise::result_shape(
        detail::elementwise::Signature::where,
        {&detail::Tensors::ref(condition), detail::elementwise::tensor_of(a),
         detail::elementwise::tensor_of(b)});
  }
};

namespace detail {

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Where<T>& request) {
  const elementwise::Parameters parameters{
      elementwise::Signature::where,
      {Scalar(), elementwise::number_of(request.a), elementwise::number_of(request.b)}};
  return submit_call(
      queue, elementwise::request_kind(parameters.op),
      {reads("condition", request.condition).in_place(), elementwise::reads_input("a", request.a),
       elementwise::reads_input("b", request.b), writes("y", request.y)},
      parameters);
}

/// With two numbers, an `AnyTensor` is f32 unless the options say otherwise.
template <ElementOrAny T>
Tensor<T> make_outputs(OutputMaker& maker, Where<T>& request) {
  return elementwise::make_binary_output(maker, request);
}

}  // namespace detail
}  // namespace cuactor
