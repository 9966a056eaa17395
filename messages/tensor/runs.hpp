#pragma once

// A strided region can have billions of elements, so code that compares it with something else must
// be able to skip through it. Here it is seen as runs of neighbouring elements, in memory order.

#include <array>
#include <cstdint>
#include <functional>
#include <limits>

#include <cuactor/base/layout.hpp>

namespace cuactor::detail {

/// The same elements with as few axes as possible, the smallest stride first. `region` must have
/// elements.
Layout simplified(const Layout& region);

/// The elements from `begin` to just before `end`.
struct Run {
  std::int64_t begin = std::numeric_limits<std::int64_t>::max();
  std::int64_t end = begin;
};

/// A region in which each axis steps past all that the smaller ones reach, as in every slice,
/// reshape and permutation of a tensor.
class Runs {
 public:
  /// Calls `visit` for parts that together make up `region`: usually one, and none if it is empty.
  /// A region whose axes cross, and that has more indices than room, counts as all that it spans.
  static void split(const Layout& region, const std::function<void(const Runs&)>& visit);

  /// The first run at or after `position`, cut off there. If there is none, one beyond any buffer.
  [[nodiscard]] Run from(std::int64_t position) const;

 private:
  explicit Runs(const Layout& axes);

  Layout axes_;
  /// The distance that the first n axes span.
  std::array<std::int64_t, max_rank + 1> extents_{1};
};

}  // namespace cuactor::detail
