#pragma once

#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// Allocates a tensor from the device's pool. `send` gives a `Future<Tensor<T>>`; `create` gives
/// the tensor itself, usable at once.
template <Element T>
struct Alloc {
  Dims shape{};
  Format format = Format::row_major;
  /// Turn this off for a tensor that is written whole before it is read.
  bool zeroed = true;
};

/// Takes back the mark that a failed request left on a region, so that reading it succeeds with
/// whatever it holds. It cannot mend a failed allocation.
template <ElementOrAny T>
struct ClearFailure {
  Tensor<T> region{};
};

namespace detail {

extern const RequestKind clear_failure_kind;

TensorRef submit_alloc(SubmitQueue& queue, DType dtype, const Dims& shape, Format format,
                       bool zeroed);

/// Makes `tensor.ready()` wait for `first_write` too. Only before the tensor is shared.
void extend_ready(const TensorRef& tensor, Future<void> first_write);

template <Element T>
Tensor<T> create(SubmitQueue& queue, const Alloc<T>& request) {
  return Tensors::wrap<T>(
      submit_alloc(queue, dtype_of<T>, request.shape, request.format, request.zeroed));
}

template <Element T>
Future<Tensor<T>> submit(SubmitQueue& queue, Alloc<T>& request) {
  Tensor<T> tensor = create(queue, request);
  Future<void> ready = tensor.ready();
  Promise<Tensor<T>> promise(Futures::shared_state(ready)->strand());
  Future<Tensor<T>> future = Futures::of(promise);
  Futures::observe(std::move(ready), [promise = std::move(promise), tensor = std::move(tensor)](
                                         const Result<void>& result) mutable {
    promise.settle(result ? Result<Tensor<T>>(std::move(tensor)) : result.error());
  });
  return future;
}

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, ClearFailure<T>& request) {
  return submit_call(queue, clear_failure_kind, {writes("region", request.region)});
}

}  // namespace detail
}  // namespace cuactor
