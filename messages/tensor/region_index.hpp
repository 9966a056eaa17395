#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include <cuactor/base/layout.hpp>

namespace cuactor::detail {

/// Finds those of many regions that overlap a given one, without comparing it with each.
///
/// Regions that lie apart are told apart by a grid, whose cells are about as long as they are. That
/// does not help with the columns of a matrix, which all span the same memory. But such a region
/// repeats with a period, here the length of a row, and within that it keeps to a narrow band. So
/// the regions of one cell are sorted by where their band begins.
class RegionIndex {
 public:
  /// `id` is the caller's name for the region.
  void insert(const Layout& region, std::size_t id);
  void erase(const Layout& region, std::size_t id);

  /// Calls `visit(id)` until it returns true, and says whether it did. It is called for each region
  /// that shares an element with `region`, roughly the longest first, and for a few that are only
  /// near it: `may_overlap` tells. It must not change the index.
  bool any_near(const Layout& region, const std::function<bool(std::size_t)>& visit) const;

 private:
  /// What regions that are kept together have in common.
  struct Shelf {
    /// A power of two that none is longer than.
    std::int64_t length = 0;
    /// They begin between this multiple of `length` and the next.
    std::int64_t cell = 0;
    std::int64_t period = 0;
    /// A power of two that no band is wider than.
    std::int64_t width = 0;

    auto operator<=>(const Shelf&) const = default;
  };
  /// Where each band begins in the period, and its region's id.
  using Bands = std::set<std::pair<std::int64_t, std::size_t>>;

  static Shelf shelf_for(const Layout& region);
  static bool any_on(const Shelf& shelf, const Bands& bands, const Layout& region,
                     const std::function<bool(std::size_t)>& visit);

  /// None is empty.
  std::map<Shelf, Bands> shelves_;
};

}  // namespace cuactor::detail
