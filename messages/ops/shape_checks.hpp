#pragma once

// What the checks of many requests have in common. Each takes the fields' names, for its message.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>

#include <cuactor/messages/request/request_kind.hpp>

namespace cuactor::detail {

/// The shape that two shapes broadcast to: lined up from the right, two sizes are equal, or one of
/// them is 1 or missing.
Result<Dims> broadcast_shapes(const char* a_name, const Dims& a, const char* b_name, const Dims& b);

/// The request's `axis` of the tensor `name`, counted from the first. A negative one counts from
/// the last.
Result<std::size_t> checked_axis(std::int64_t axis, const char* name, const Dims& shape);

Result<void> check_shape_is(const char* name, const Dims& shape, const Dims& wanted);

struct NamedInput {
  const char* name;
  const TensorRef& tensor;
};

/// What a request's `output_shape()` gives: the result of `shape`, which is called only if all the
/// inputs are usable. An error has the request's name before it.
Result<Dims> output_shape_of(const RequestKind& kind, std::initializer_list<NamedInput> inputs,
                             const std::function<Result<Dims>()>& shape);

}  // namespace cuactor::detail
