#pragma once

// Requests that pick elements out of x. Their indices hold i32 or i64, and a negative one counts
// from the end of its axis. One that is outside its axis gives NaN, or zero where T has no NaN, and
// is recorded in `status`. See index_status.hpp.

#include <cuactor/kernels/indexing/parameters.hpp>
#include <cuactor/messages/ops/indexing/index_status.hpp>

namespace cuactor {

namespace detail {

const RequestKind& gather_kind(IndexingForm form);

Result<Dims> gathered_shape(const TensorRef& x, const TensorRef& indices,
                            const IndexingParameters& parameters);

}  // namespace detail

/// Picks whole slices along one axis, as an embedding lookup picks rows:
/// `y[a..., i..., b...] = x[a..., indices[i...], b...]`.
template <ElementOrAny T>
struct Gather {
  Tensor<T> x{};
  /// Any shape. Without axes, it holds one index, and y has one axis less than x.
  AnyTensor indices{};
  /// The shape of x, with the axes of `indices` in place of `axis`.
  Tensor<T> y{};
  /// From `index_status`.
  Tensor<std::int64_t> status{};
  /// A negative axis counts from the last.
  std::int64_t axis = 0;

  /// The shape that y must have, or what is wrong with the inputs. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::gathered_shape(detail::Tensors::ref(x), detail::Tensors::ref(indices),
                                  {detail::IndexingForm::by_axis, axis});
  }
};

/// Picks one element for each index, as PyTorch's `gather` does. With `axis` 1,
/// `y[i, j, k] = x[i, indices[i, j, k], k]`.
template <ElementOrAny T>
struct GatherElements {
  Tensor<T> x{};
  /// As many axes as x. Only `axis` may be longer than in x.
  AnyTensor indices{};
  /// The shape of `indices`.
  Tensor<T> y{};
  /// From `index_status`.
  Tensor<std::int64_t> status{};
  /// A negative axis counts from the last.
  std::int64_t axis = 0;

  /// The shape that y must have, or what is wrong with the inputs. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::gathered_shape(detail::Tensors::ref(x), detail::Tensors::ref(indices),
                                  {detail::IndexingForm::by_element, axis});
  }
};

/// Picks elements or slices by several coordinates. With two of them,
/// `y[i..., b...] = x[indices[i..., 0], indices[i..., 1], b...]`.
template <ElementOrAny T>
struct GatherND {
  Tensor<T> x{};
  /// Its last axis holds the coordinates.
  AnyTensor indices{};
  /// The shape of `indices` without its last axis, and then the axes of x after the indexed ones.
  Tensor<T> y{};
  /// From `index_status`.
  Tensor<std::int64_t> status{};
  /// How many leading axes x and `indices` share. The coordinates index the axes after those.
  std::int64_t batch_axes = 0;

  /// The shape that y must have, or what is wrong with the inputs. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::gathered_shape(detail::Tensors::ref(x), detail::Tensors::ref(indices),
                                  {detail::IndexingForm::by_tuple, batch_axes});
  }
};

namespace detail {

template <class AnyGather>
Future<void> submit_gather(SubmitQueue& queue, AnyGather& request, IndexingForm form,
                           std::int64_t axis) {
  return submit_call(queue, gather_kind(form),
                     {reads("x", request.x), reads_indices("indices", request.indices),
                      writes("y", request.y), reports_to(request.status)},
                     IndexingParameters{form, axis});
}

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Gather<T>& request) {
  return submit_gather(queue, request, IndexingForm::by_axis, request.axis);
}

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, GatherElements<T>& request) {
  return submit_gather(queue, request, IndexingForm::by_element, request.axis);
}

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, GatherND<T>& request) {
  return submit_gather(queue, request, IndexingForm::by_tuple, request.batch_axes);
}

}  // namespace detail
}  // namespace cuactor
