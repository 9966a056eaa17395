#pragma once

#include <cuactor/kernels/language/parameters.hpp>
#include <cuactor/messages/ops/indexing/index_status.hpp>

namespace cuactor {

/// Rotates pairs of each head's elements by angles that depend on the token's position (RoPE). A
/// pair (a, b) becomes (a cos - b sin, a sin + b cos). It is computed in f32, or in f64 for f64.
template <FloatingOrAny T>
struct RotaryEmbedding {
  /// [batch, heads, tokens, head size]
  Tensor<T> x{};
  /// One entry for each pair, both in x's dtype or both in f32. With `positions` they are tables of
  /// shape [positions, pairs]. Without, they broadcast to [batch, tokens, pairs].
  AnyTensor cos{};
  AnyTensor sin{};
  /// Optional. Each token's row of the tables, as i32 or i64. It broadcasts to [batch, tokens]. A
  /// position that is negative or past the tables gives NaN, and is recorded in `status`.
  AnyTensor positions{};
  /// The shape of x. It may be x itself.
  Tensor<T> y{};
  /// From `index_status`. It is needed only with `positions`.
  Tensor<std::int64_t> status{};
  /// Whether pair i is the elements 2i and 2i + 1, as in GPT-J. Otherwise it is the elements i and
  /// i + pairs, as in Hugging Face's Llama.
  bool interleaved = false;
  /// How many of a head's elements, from the first on, are rotated. The rest are copied. It is
  /// even, and 0 stands for all.
  std::int64_t rotated_size = 0;
};

namespace detail {

extern const RequestKind rotary_embedding_kind;

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, RotaryEmbedding<T>& request) {
  return submit_call(
      queue, rotary_embedding_kind,
      {reads("x", request.x).in_place(), reads("cos", request.cos).of(dtypes::floating),
       reads("sin", request.sin).of(dtypes::floating),
       reads_indices("positions", request.positions).optional(), writes("y", request.y),
       reports_to(request.status)},
      RotaryParameters{request.interleaved ? 1 : 0, request.rotated_size});
}

}  // namespace detail
}  // namespace cuactor
