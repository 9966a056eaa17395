#pragma once

#include <cstdint>

#include <cuactor/kernels/random/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

/// Fills y with random numbers. They follow from the seed, the offset and each element's row-major
/// index alone, so they are the same in every layout and, but for rounding, dtype and backend.
template <FloatingOrAny T>
struct RandomFill {
  Tensor<T> y{};
  /// The shape that `compute` gives y. If y is set, leave it out.
  Dims shape{};
  Distribution distribution = Distribution::uniform;
  /// For `uniform`: the draws lie in [low, high).
  double low = 0;
  double high = 1;
  /// For `normal`.
  double mean = 0;
  double deviation = 1;
  std::uint64_t seed = 0;
  /// Each offset gives independent numbers, whatever y's size: add one for every use of a seed.
  std::uint64_t offset = 0;
};

namespace detail {

extern const RequestKind random_fill_kind;

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, RandomFill<T>& request) {
  return submit_call(
      queue, random_fill_kind, {writes("y", request.y)},
      RandomFillParameters{request.shape, request.distribution, request.low, request.high,
                           request.mean, request.deviation, request.seed, request.offset});
}

template <FloatingOrAny T>
Tensor<T> make_outputs(OutputMaker& maker, RandomFill<T>& request) {
  return maker.make(request.y, request.shape, DType::f32);
}

}  // namespace detail
}  // namespace cuactor
