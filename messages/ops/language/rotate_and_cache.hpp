#pragma once

#include <cuactor/kernels/language/parameters.hpp>
#include <cuactor/messages/ops/indexing/index_status.hpp>

namespace cuactor {

/// All that comes between a layer's projection and its attention, in one launch: a
/// `RotaryEmbedding` of q and k, and an `AppendToCache` of the rotated k and of v. Token t of row b
/// has the position `positions[b] + t`. If the caches or the tables lack that, the token is not
/// cached, its rotated elements of y are NaN, and it is recorded in `status`.
template <FloatingOrAny T>
struct RotateAndCache {
  /// [batch, heads, tokens, head size]
  Tensor<T> q{};
  /// Both [batch, key heads, tokens, head size].
  Tensor<T> k{};
  Tensor<T> v{};
  /// [positions, pairs], both in q's dtype or both in f32.
  AnyTensor cos{};
  AnyTensor sin{};
  /// [batch], or one for all rows, as i32 or i64.
  AnyTensor positions{};
  /// The rotated q.
  Tensor<T> y{};
  /// The caches, both [batch, key heads, capacity, head size].
  Tensor<T> keys{};
  Tensor<T> values{};
  /// From `index_status`.
  Tensor<std::int64_t> status{};
  /// As in `RotaryEmbedding`.
  bool interleaved = false;
  std::int64_t rotated_size = 0;
};

namespace detail {

extern const RequestKind rotate_and_cache_kind;

template <FloatingOrAny T>
Future<void> submit(SubmitQueue& queue, RotateAndCache<T>& request) {
  return submit_call(
      queue, rotate_and_cache_kind,
      {reads("q", request.q), reads("k", request.k), reads("v", request.v), writes("y", request.y),
       writes("keys", request.keys, true), writes("values", request.values, true),
       reads("cos", request.cos).of(dtypes::floating),
       reads("sin", request.sin).of(dtypes::floating),
       reads_indices("positions", request.positions), reports_to(request.status)},
      RotaryParameters{request.interleaved ? 1 : 0, request.rotated_size});
}

/// Gives y.
template <FloatingOrAny T>
Tensor<T> make_outputs(OutputMaker& maker, RotateAndCache<T>& request) {
  return maker.make(request.y, shape_of_input("q", Tensors::ref(request.q)), request.q.dtype());
}

}  // namespace detail
}  // namespace cuactor
