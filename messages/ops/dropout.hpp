#pragma once

#include <cstdint>

#include <cuactor/kernels/dropout/parameters.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// y = x * mask / (1 - probability). The mask follows from the probability, the seed, the offset
/// and each element's row-major index alone, so it is the same in every layout, dtype and backend.
template <FloatingOrAny T>
struct DropoutForward {
  Tensor<T> x{};
  /// Of x's shape. It may be x itself, but must not overlap it otherwise.
  Tensor<T> y{};
  /// An optional output of x's shape: 1 where x is kept, and 0 where it is dropped.
  Tensor<std::uint8_t> mask{};
  /// That of dropping an element, from 0 to 1.
  double probability = 0.5;
  std::uint64_t seed = 0;
  /// Each offset gives an independent mask, whatever x's size: add one for every use of a seed.
  std::uint64_t offset = 0;
};

/// dx = dy * mask / (1 - probability). All three tensors have one shape.
template <FloatingOrAny T>
struct DropoutBackward {
  Tensor<T> dy{};
  /// It may be dy itself, but must not overlap it otherwise.
  Tensor<T> dx{};
  /// As the forward pass wrote it. Anything but 0 counts as 1.
  Tensor<std::uint8_t> mask{};
  double probability = 0.5;
};

namespace detail {

extern const RequestKind dropout_forward_kind;
extern const RequestKind dropout_backward_kind;

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, DropoutForward<T>& request) {
  return submit_call(queue, dropout_forward_kind,
                     {reads("x", request.x).in_place(), writes("y", request.y),
                      writes("mask", request.mask).optional()},
                     DropoutParameters{.probability = request.probability,
                                       .draws = 1,
                                       .seed = request.seed,
                                       .offset = request.offset});
}

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, DropoutBackward<T>& request) {
  return submit_call(
      queue, dropout_backward_kind,
      {reads("dy", request.dy).in_place(), writes("dx", request.dx), reads("mask", request.mask)},
      DropoutParameters{.probability = request.probability});
}

}  // namespace detail
}  // namespace cuactor
