#pragma once

#include <concepts>
#include <optional>
#include <utility>

#include <cuactor/base/scalar.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// An input that is either a tensor or a plain number, as in `.b = x` or `.b = 2`. A number travels
/// with its request, so nothing is uploaded. One that the request's dtype cannot hold is refused.
template <ElementOrAny T>
struct TensorOrNumber {
  /// Neither, which a request refuses.
  TensorOrNumber() = default;
  template <ElementOrAny From>
    requires std::convertible_to<Tensor<From>, Tensor<T>>
  TensorOrNumber(Tensor<From> given) : tensor(std::move(given)) {}
  template <std::convertible_to<Scalar> From>
  TensorOrNumber(From given) : number(given) {}

  Tensor<T> tensor{};
  /// It counts only if `tensor` is not set.
  std::optional<Scalar> number{};
};

namespace detail::elementwise {

/// Null for a number.
template <ElementOrAny T>
const TensorRef* tensor_of(const TensorOrNumber<T>& input) {
  return input.number && !input.tensor.is_set() ? nullptr : &Tensors::ref(input.tensor);
}

template <ElementOrAny T>
Scalar number_of(const TensorOrNumber<T>& input) {
  return input.number.value_or(Scalar());
}

template <ElementOrAny T>
Field reads_input(const char* name, TensorOrNumber<T>& input) {
  const Field field = reads(name, input.tensor).in_place();
  return input.number ? field.optional() : field;
}

}  // namespace detail::elementwise
}  // namespace cuactor
