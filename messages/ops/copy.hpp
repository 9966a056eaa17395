#pragma once

#include <cstring>

#include <cuactor/base/scalar.hpp>
#include <cuactor/kernels/fill/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// Copies between two tensors of one shape, whatever their layouts.
template <ElementOrAny T>
struct Copy {
  Tensor<T> source{};
  Tensor<T> destination{};
};

/// A `Copy` that changes the dtype. Floating results round to nearest, 16-bit ones by way of
/// `float`. Integer results round toward zero and saturate, and NaN becomes 0. A `Boolean` is true
/// for all but zero.
template <ElementOrAny From, ElementOrAny To>
struct Cast {
  Tensor<From> source{};
  Tensor<To> destination{};
};

/// Sets every element to `value`.
template <ElementOrAny T>
struct Fill {
  Tensor<T> destination{};
  /// For an `AnyTensor`, it is converted as `Cast` does.
  ValueOf<T> value{};
};

namespace detail {

extern const RequestKind copy_kind;
extern const RequestKind cast_kind;
extern const RequestKind fill_kind;

FillParameters fill_parameters(DType dtype, const Scalar& value);

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Copy<T>& request) {
  return submit_call(
      queue, copy_kind,
      {reads("source", request.source).in_place(), writes("destination", request.destination)});
}

template <ElementOrAny From, ElementOrAny To>
Future<void> submit(SubmitQueue& queue, Cast<From, To>& request) {
  return submit_call(queue, cast_kind,
                     {reads("source", request.source).in_place(),
                      writes("destination", request.destination).of(dtypes::all)});
}

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Fill<T>& request) {
  FillParameters parameters;
  if constexpr (Element<T>) {
    std::memcpy(&parameters.pattern, &request.value, sizeof(T));
  } else if (is_known(request.destination.dtype())) {
    parameters = fill_parameters(request.destination.dtype(), request.value);
  }
  return submit_call(queue, fill_kind, {writes("destination", request.destination)}, parameters);
}

/// A copy without gaps, row-major unless the options say otherwise.
template <ElementOrAny T>
Tensor<T> make_outputs(OutputMaker& maker, Copy<T>& request) {
  const TensorRef& source = Tensors::ref(request.source);
  return maker.make(request.destination, shape_of_input("source", source), source.dtype);
}

template <ElementOrAny From, ElementOrAny To>
Tensor<To> make_outputs(OutputMaker& maker, Cast<From, To>& request) {
  const TensorRef& source = Tensors::ref(request.source);
  return maker.make(request.destination, shape_of_input("source", source), source);
}

}  // namespace detail
}  // namespace cuactor
