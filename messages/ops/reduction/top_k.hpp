#pragma once

#include <cstdint>

#include <cuactor/kernels/top_k/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {

extern const RequestKind top_k_kind;

Result<Dims> top_k_shape(const TensorRef& x, const TopKParameters& parameters);

}  // namespace detail

/// The k largest or smallest elements along an axis, in order, and where they were. Of equal
/// elements the lower index comes first, so with k as the axis's size it is a stable sort. NaN is
/// larger than every number.
template <NumberOrAny T>
struct TopK {
  Tensor<T> x{};
  /// Both are of `output_shape()`: x's shape, with k along the axis. They must not overlap x.
  Tensor<T> values{};
  Tensor<std::int64_t> indices{};
  /// From 0 to the size of the axis.
  std::int64_t k = 1;
  /// A negative one counts from the last.
  std::int64_t axis = -1;
  /// Whether the largest come first, or else the smallest.
  bool largest = true;

  /// The shape that the outputs must have, or what is wrong with x, k and the axis.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::top_k_shape(detail::Tensors::ref(x), {k, axis});
  }
};

/// What `compute` gives for a `TopK`.
template <NumberOrAny T>
struct TopKOutputs {
  Tensor<T> values;
  Tensor<std::int64_t> indices;
};

namespace detail {

template <NumberOrAny T>
Future<void> submit(SubmitQueue& queue, TopK<T>& request) {
  return submit_call(
      queue, top_k_kind,
      {reads("x", request.x), writes("values", request.values), writes("indices", request.indices)},
      TopKParameters{request.k, request.axis, request.largest ? 1 : 0});
}

template <NumberOrAny T>
TopKOutputs<T> make_outputs(OutputMaker& maker, TopK<T>& request) {
  const Result<Dims> shape = request.output_shape();
  const TensorRef& x = Tensors::ref(request.x);
  return {maker.make(request.values, shape, x), maker.make(request.indices, shape, x)};
}

}  // namespace detail
}  // namespace cuactor
