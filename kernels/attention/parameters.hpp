#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace cuactor {

/// Which key lies on a query's diagonal. With lengths, "last" means the last within the length.
enum class Anchor : std::int64_t {
  none,          ///< For a mask without bounds.
  top_left,      ///< The first query goes with the first key.
  bottom_right,  ///< The last query goes with the last key, as in decoding against a cache.
};

/// The keys that a query sees: a band around the diagonal. By default, all of them.
struct AttentionMask {
  /// It must be named if there is a bound.
  Anchor anchor = Anchor::none;
  /// How many keys to each side of the diagonal one, at least 0. Left out, there is no bound.
  std::optional<std::int64_t> before{};
  std::optional<std::int64_t> after{};

  /// The diagonal key and all before it.
  static AttentionMask causal(Anchor anchor) { return {anchor, std::nullopt, 0}; }
  /// A sliding window. With `after` 0, it is causal too.
  static AttentionMask window(Anchor anchor, std::int64_t before, std::int64_t after) {
    return {anchor, before, after};
  }
};

namespace detail {

/// The places of attention's tensors. The forward pass has those before `dy`, and ends before
/// `boolean_mask` if that is not set.
struct AttentionSlot {
  enum : std::size_t {
    q,
    k,
    v,
    y,
    log_sum_exp,
    bias,
    query_lengths,
    key_lengths,
    boolean_mask,
    dy,
    dq,
    dk,
    dv,
    dbias,
    count
  };
};

struct AttentionParameters {
  static constexpr std::int64_t unbounded = INT64_MAX;

  Anchor anchor = Anchor::none;
  std::int64_t before = unbounded;
  std::int64_t after = unbounded;
  double scale = 1;
  double dropout = 0;
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;
  double soft_cap = 0;
};

}  // namespace detail
}  // namespace cuactor
