#pragma once

// Requests that write updates into a destination, in place. Each is the reverse of a gather, and
// its updates have the shape that the gather's y would have. Indices hold i32 or i64, and a
// negative one counts from the end of its axis. An update whose index is outside its axis is
// skipped, and recorded in `status`. See index_status.hpp.

#include <cuactor/kernels/indexing/parameters.hpp>
#include <cuactor/messages/ops/indexing/index_status.hpp>

namespace cuactor {

/// Writes whole slices along one axis, as PyTorch's `index_copy` and `index_add` do:
/// `destination[a..., indices[i...], b...] = updates[a..., i..., b...]`.
template <ElementOrAny T>
struct Scatter {
  /// The shape of `destination`, with the axes of `indices` in place of `axis`.
  Tensor<T> updates{};
  AnyTensor indices{};
  /// Elements that no index selects stay as they are.
  Tensor<T> destination{};
  /// From `index_status`.
  Tensor<std::int64_t> status{};
  /// A negative axis counts from the last.
  std::int64_t axis = 0;
  ScatterReduction reduction = ScatterReduction::none;
  /// A promise that no element is selected twice, which saves passes and workspace. If one is, all
  /// but one of its updates may be lost.
  bool unique_indices = false;
};

/// Writes one element for each index, as PyTorch's `scatter` does. With `axis` 1,
/// `destination[i, indices[i, j, k], k] = updates[i, j, k]`. The other fields are `Scatter`'s.
template <ElementOrAny T>
struct ScatterElements {
  /// The shape of `indices`.
  Tensor<T> updates{};
  /// As many axes as `destination`. Only `axis` may be longer than there.
  AnyTensor indices{};
  Tensor<T> destination{};
  Tensor<std::int64_t> status{};
  std::int64_t axis = 0;
  ScatterReduction reduction = ScatterReduction::none;
  bool unique_indices = false;
};

/// Writes elements or slices at several coordinates. With two of them,
/// `destination[indices[i..., 0], indices[i..., 1], b...] = updates[i..., b...]`. The other fields
/// are `Scatter`'s.
template <ElementOrAny T>
struct ScatterND {
  /// The shape of `indices` without its last axis, and then the axes of `destination` after the
  /// indexed ones.
  Tensor<T> updates{};
  /// Its last axis holds the coordinates.
  AnyTensor indices{};
  Tensor<T> destination{};
  Tensor<std::int64_t> status{};
  /// How many leading axes `destination` and `indices` share, as in `GatherND`.
  std::int64_t batch_axes = 0;
  ScatterReduction reduction = ScatterReduction::none;
  bool unique_indices = false;
};

namespace detail {

const RequestKind& scatter_kind(IndexingForm form);

template <class AnyScatter>
Future<void> submit_scatter(SubmitQueue& queue, AnyScatter& request, IndexingForm form,
                            std::int64_t axis) {
  return submit_call(
      queue, scatter_kind(form),
      {reads("updates", request.updates), reads_indices("indices", request.indices),
       writes("destination", request.destination, true), reports_to(request.status)},
      IndexingParameters{form, axis, request.reduction, request.unique_indices ? 1 : 0});
}

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, Scatter<T>& request) {
  return submit_scatter(queue, request, IndexingForm::by_axis, request.axis);
}

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, ScatterElements<T>& request) {
  return submit_scatter(queue, request, IndexingForm::by_element, request.axis);
}

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, ScatterND<T>& request) {
  return submit_scatter(queue, request, IndexingForm::by_tuple, request.batch_axes);
}

/// Gives the destination, which must be set.
template <class AnyScatter>
  requires std::same_as<decltype(AnyScatter::reduction), ScatterReduction>
auto make_outputs(OutputMaker& maker, AnyScatter& request) {
  return existing_output(maker, "destination", request.destination);
}

}  // namespace detail
}  // namespace cuactor
