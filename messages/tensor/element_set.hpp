#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>

#include <cuactor/base/layout.hpp>

namespace cuactor::detail {

/// An exact set of a buffer's elements. Whole pages cost one entry each, and others a bit per
/// element, so that strided regions fit however many runs they have.
class ElementSet {
 public:
  explicit ElementSet(const Layout& region);

  void erase(const Layout& region);
  [[nodiscard]] bool intersects(const Layout& region) const;
  [[nodiscard]] bool empty() const { return pages_.empty(); }

 private:
  static constexpr std::int64_t page_size = 1 << 15;
  using Bits = std::array<std::uint64_t, page_size / 64>;

  /// Calls `visit(page, begin, end)` for each part of a run of `region` that lies in one page,
  /// until it returns false. A region with more indices than room counts as all that it spans.
  template <class Visit>
  static void for_each_piece(const Layout& region, const Visit& visit);
  [[nodiscard]] bool may_intersect(const Layout& region) const;

  /// Null stands for a full page. No page is empty.
  std::map<std::int64_t, std::unique_ptr<Bits>> pages_;
};

}  // namespace cuactor::detail
