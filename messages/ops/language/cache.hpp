#pragma once

#include <cuactor/kernels/language/parameters.hpp>
#include <cuactor/messages/ops/indexing/index_status.hpp>

namespace cuactor {

/// Writes each row's new tokens into a cache of keys or values, from that row's position on:
/// `cache[b, h, positions[b] + t, :] = x[b, h, t, :]`. The rest of the cache stays as it is. A
/// token that would land outside the cache is skipped, and recorded in `status`.
template <ElementOrAny T>
struct AppendToCache {
  /// [batch, heads, tokens, size], or any shape with the batch first and the tokens at `axis`.
  Tensor<T> x{};
  /// The shape of x, with its capacity in place of the tokens.
  Tensor<T> cache{};
  /// [batch], or one for all rows, as i32 or i64. A negative position counts from the end of the
  /// cache. Left out, they are 0.
  AnyTensor positions{};
  /// From `index_status`.
  Tensor<std::int64_t> status{};
  /// Optional, and like `positions`. How many of each row's tokens are written, from 0 to all. A
  /// row with 0 is idle, and its position does not matter.
  AnyTensor lengths{};
  /// That of the tokens. A negative axis counts from the last.
  std::int64_t axis = -2;
  /// Whether the cache is a ring, in which a token lands at its position modulo the capacity.
  bool circular = false;
};

namespace detail {

extern const RequestKind append_to_cache_kind;

template <ElementOrAny T>
Future<void> submit(SubmitQueue& queue, AppendToCache<T>& request) {
  return submit_call(
      queue, append_to_cache_kind,
      {reads("x", request.x), writes("cache", request.cache, true),
       reads_indices("positions", request.positions).optional(),
       reads_indices("lengths", request.lengths).optional(), reports_to(request.status)},
      AppendToCacheParameters{request.axis, request.circular ? 1 : 0});
}

/// Gives the cache, which must be set.
template <ElementOrAny T>
Tensor<T> make_outputs(OutputMaker& maker, AppendToCache<T>& request) {
  return existing_output(maker, "cache", request.cache);
}

}  // namespace detail
}  // namespace cuactor
