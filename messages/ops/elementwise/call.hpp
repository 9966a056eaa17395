#pragma once

// What the elementwise requests share. Each names a row of kernels/elementwise/table.hpp.

#include <initializer_list>

#include <cuactor/kernels/elementwise/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor::detail::elementwise {

/// It has the operation's name, such as "Sqrt". That of an unknown operation refuses every request.
const RequestKind& request_kind(const Op& op);

/// A request's `output_shape()`. An input that is a number is null.
Result<Dims> result_shape(const Op& op, std::initializer_list<const TensorRef*> inputs);

/// The input with the most elements, whose dtype and format `compute` gives to y. If all are
/// numbers, a tensor that is not set.
const TensorRef& largest_input(std::initializer_list<const TensorRef*> inputs);

/// Submits a request whose tensors are `x` and `y`.
template <class Request>
Future<void> submit_unary(SubmitQueue& queue, const Op& op, Request& request) {
  return submit_call(queue, request_kind(op),
                     {reads("x", request.x).in_place(), writes("y", request.y)}, op);
}

}  // namespace cuactor::detail::elementwise
