#pragma once

#include <cstring>

#include <cuactor/kernels/fill/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// Copies between two tensors of one shape, whatever their layouts.
template <Element T>
struct Copy {
  Tensor<T> source{};
  Tensor<T> destination{};
};

/// A `Copy` that changes the dtype. Floating results round to nearest, 16-bit ones by way of
/// `float`. Integer results round toward zero and saturate, and NaN becomes 0.
template <Element From, Element To>
struct Cast {
  Tensor<From> source{};
  Tensor<To> destination{};
};

/// Sets every element to `value`.
template <Element T>
struct Fill {
  Tensor<T> destination{};
  T value{};
};

namespace detail {

extern const RequestKind copy_kind;
extern const RequestKind cast_kind;
extern const RequestKind fill_kind;

template <Element T>
Future<void> submit(SubmitQueue& queue, Copy<T>& request) {
  return submit_call(
      queue, copy_kind,
      {reads("source", request.source).in_place(), writes("destination", request.destination)});
}

template <Element From, Element To>
Future<void> submit(SubmitQueue& queue, Cast<From, To>& request) {
  return submit_call(
      queue, cast_kind,
      {reads("source", request.source).in_place(), writes("destination", request.destination)});
}

template <Element T>
Future<void> submit(SubmitQueue& queue, Fill<T>& request) {
  FillParameters parameters;
  std::memcpy(&parameters.pattern, &request.value, sizeof(T));
  return submit_call(queue, fill_kind, {writes("destination", request.destination)}, parameters);
}

}  // namespace detail
}  // namespace cuactor
