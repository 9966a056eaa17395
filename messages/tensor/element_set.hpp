#pragma once

#include <cuactor/messages/tensor/element_map.hpp>

namespace cuactor::detail {

/// An exact set of a buffer's elements.
class ElementSet {
 public:
  ElementSet() = default;
  explicit ElementSet(const Layout& region) { insert(region); }

  void insert(const Layout& region) { elements_.assign(region, member); }
  void erase(const Layout& region) { elements_.assign(region, ElementMap::none); }
  [[nodiscard]] bool intersects(const Layout& region) const {
    return elements_.lowest_in(region) == member;
  }
  [[nodiscard]] bool empty() const { return elements_.empty(); }

 private:
  static constexpr ElementMap::Label member = 0;

  ElementMap elements_;
};

}  // namespace cuactor::detail
