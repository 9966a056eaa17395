#pragma once

#include <cuactor/kernels/indexing/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// Lists the elements of x that are not zero, in row-major order. NaN is not zero, and -0 is. Their
/// number depends on the data, so the list goes into a tensor whose capacity you choose.
template <ElementOrAny T>
struct NonZero {
  Tensor<T> x{};
  /// [rank of x, capacity]. Column i gets the coordinates of the ith such element. Leave it out to
  /// only count them.
  Tensor<std::int64_t> coordinates{};
  /// One element, which gets their number. That may be more than the capacity.
  Tensor<std::int64_t> count{};
  /// What the columns from `count` on get.
  std::int64_t fill = -1;
};

/// What `compute` gives for a `NonZero`. Coordinates that it allocates have room for all of x.
struct NonZeroOutputs {
  Tensor<std::int64_t> coordinates;
  Tensor<std::int64_t> count;
};

namespace detail {

extern const RequestKind non_zero_kind;

NonZeroOutputs make_non_zero_outputs(OutputMaker& maker, const TensorRef& x,
                                     Tensor<std::int64_t>& coordinates,
                                     Tensor<std::int64_t>& count);

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, NonZero<T>& request) {
  return submit_call(queue, non_zero_kind,
                     {reads("x", request.x), writes("coordinates", request.coordinates).optional(),
                      writes("count", request.count)},
                     NonZeroParameters{request.fill});
}

template <ElementOrAny T>
NonZeroOutputs make_outputs(OutputMaker& maker, NonZero<T>& request) {
  return make_non_zero_outputs(maker, Tensors::ref(request.x), request.coordinates, request.count);
}

}  // namespace detail
}  // namespace cuactor
