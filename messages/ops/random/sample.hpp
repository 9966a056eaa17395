#pragma once

#include <cstdint>

#include <cuactor/kernels/sampling/parameters.hpp>
#include <cuactor/messages/commands/outputs.hpp>
#include <cuactor/messages/request/request.hpp>

namespace cuactor {

namespace detail {

extern const RequestKind sample_kind;
/// With tensors for both seeds and offsets, a graph need not reseed it before each replay.
extern const RequestKind seeded_sample_kind;

Result<Dims> sampled_shape(const TensorRef& logits);

}  // namespace detail

/// Draws a token from each row of logits, after temperature, top-k and top-p in that order. A row's
/// token follows from its own logits and settings alone, so rows need different seeds or offsets to
/// draw independently.
///
/// A row gets -1 if it holds NaN, plus infinity or no finite logit, or if a tensor gives it a
/// setting that is out of range.
template <FloatingOrAny T>
struct Sample {
  /// [rows, vocabulary]. Minus infinity rules a token out.
  Tensor<T> logits{};
  /// [rows], of i32 or i64. `compute` makes it i64.
  AnyTensor y{};

  /// Divides the logits. 0 is greedy: it picks the first of the highest.
  double temperature = 1;
  /// Keeps the k highest logits, and all that tie with the last of them. 0 keeps all.
  std::int64_t top_k = 0;
  /// Keeps the fewest tokens, and at least one, whose probabilities add up to this. From 0 to 1.
  double top_p = 1;
  std::uint64_t seed = 0;
  /// Each offset gives an independent draw: use the token's position, say.
  std::uint64_t offset = 0;

  /// These are optional, and of shape [rows]. Each takes the place of its number above.
  /// `temperatures` and `top_ps` are of a floating dtype, and the others of i32 or i64. A graph's
  /// replay adds nothing to `seeds` and `offsets`.
  AnyTensor temperatures{};
  AnyTensor top_ks{};
  AnyTensor top_ps{};
  AnyTensor seeds{};
  AnyTensor offsets{};

  /// The shape that y must have, or what is wrong with the logits. It needs no y.
  [[nodiscard]] Result<Dims> output_shape() const {
    return detail::sampled_shape(detail::Tensors::ref(logits));
  }
};

namespace detail {

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, Sample<T>& request) {
  return submit_call(
      queue, request.seeds.is_set() && request.offsets.is_set() ? seeded_sample_kind : sample_kind,
      {reads("logits", request.logits), writes("y", request.y).of(dtypes::index),
       reads("temperatures", request.temperatures).of(dtypes::floating).optional(),
       reads("top_ks", request.top_ks).of(dtypes::index).optional(),
       reads("top_ps", request.top_ps).of(dtypes::floating).optional(),
       reads("seeds", request.seeds).of(dtypes::index).optional(),
       reads("offsets", request.offsets).of(dtypes::index).optional()},
      SampleParameters{request.temperature, request.top_k, request.top_p, request.seed,
                       request.offset});
}

template <FloatingOrAny T>
AnyTensor make_outputs(OutputMaker& maker, Sample<T>& request) {
  return maker.make(request.y, request.output_shape(), DType::i64);
}

}  // namespace detail
}  // namespace cuactor
