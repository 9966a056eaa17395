#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <cuactor/kernels/shape/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {
Result<Dims> concatenated_shape(std::span<const TensorRef* const> inputs, std::int64_t axis);
}  // namespace detail

/// Joins tensors along one of their axes. Each tensor may have any strides.
template <ElementOrAny T>
struct Concatenate {
  /// At least one. Their shapes differ along `axis` alone, where a size may be 0.
  std::vector<Tensor<T>> inputs{};
  /// Of `output_shape()`. It must not overlap an input.
  Tensor<T> y{};
  /// A negative one counts from the last.
  std::int64_t axis = 0;

  /// The shape that y must have, or what is wrong with the inputs and the axis. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    std::vector<const detail::TensorRef*> refs;
    refs.reserve(inputs.size());
    for (const Tensor<T>& input : inputs) {
      refs.push_back(&detail::Tensors::ref(input));
    }
    return detail::concatenated_shape(refs, axis);
  }
};

namespace detail {

extern const RequestKind concatenate_kind;

/// As in "inputs[2]". It is never freed.
const char* concatenated_input_name(std::size_t index);

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Concatenate<T>& request) {
  std::vector<Field> fields;
  fields.reserve(request.inputs.size() + 1);
  for (Tensor<T>& input : request.inputs) {
    fields.push_back(reads(concatenated_input_name(fields.size()), input));
  }
  fields.push_back(writes("y", request.y));
  const ConcatenateParameters parameters{request.axis};
  return submit_call(queue, concatenate_kind, std::span<const Field>(fields),
                     std::span<const std::byte>(std::as_bytes(std::span(&parameters, 1))));
}

/// y takes the format of the largest input, so that the fewest elements change their order.
template <ElementOrAny T>
Tensor<T> make_outputs(OutputMaker& maker, Concatenate<T>& request) {
  const Tensor<T>* largest = request.inputs.empty() ? &request.y : request.inputs.data();
  for (const Tensor<T>& input : request.inputs) {
    largest = input.size() > largest->size() ? &input : largest;
  }
  return maker.make(request.y, request.output_shape(), Tensors::ref(*largest));
}

}  // namespace detail
}  // namespace cuactor
