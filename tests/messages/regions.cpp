// The structures that keep many regions of one buffer, against plain models.

#include <algorithm>
#include <random>
#include <set>
#include <vector>

#include <cuactor/messages/tensor/element_map.hpp>
#include <cuactor/messages/tensor/overlap.hpp>
#include <cuactor/messages/tensor/region_index.hpp>

#include "support/catch.hpp"

namespace cuactor::test::regions_tests {
namespace {

using detail::ElementMap;
using detail::Layout;

/// Up to three axes in any order, which may nest, cross or repeat. It ends before 20,000.
Layout draw_region(std::mt19937& random) {
  const auto below = [&](std::int64_t limit) {
    return static_cast<std::int64_t>(random()) % limit;
  };
  while (true) {
    Layout region{.offset = below(2) == 0 ? below(12000) : 1024 * below(9)};
    for (std::int64_t axes = below(4); axes > 0; --axes) {
      region.shape.push_back(below(8) == 0 ? 1024 * below(10) : 1 + below(12));
      region.strides.push_back(below(2) == 0 ? below(4) : 50 * below(12) + below(2));
    }
    if (region.count() <= region.extent() && region.offset + region.extent() <= 20000) {
      return region;
    }
  }
}

template <class Visit>
void for_each_element(const Layout& region, const Visit& visit) {
  for (std::int64_t index = region.count(); index-- > 0;) {
    std::int64_t element = region.offset;
    std::int64_t rest = index;
    for (std::size_t axis = 0; axis < region.rank(); ++axis) {
      element += rest % region.shape[axis] * region.strides[axis];
      rest /= region.shape[axis];
    }
    visit(static_cast<std::size_t>(element));
  }
}

TEST_CASE("An element map agrees with a label for each element") {
  std::mt19937 random(1);
  int wrong = 0;
  for (int round = 0; round < 20; ++round) {
    ElementMap map;
    std::vector<ElementMap::Label> plain(20000, ElementMap::none);
    std::set<ElementMap::Label> held{ElementMap::none};
    for (int step = 0; step < 100; ++step) {
      const Layout region = draw_region(random);
      const ElementMap::Label label = random() % 3 == 0 ? ElementMap::none : random() % 30;
      for_each_element(region, [&](std::size_t element) { plain[element] = label; });
      held.insert(region.count() > 0 ? label : ElementMap::none);
      for (const ElementMap::Label vanished : map.assign(region, label)) {
        wrong += held.erase(vanished) == 1 ? 0 : 1;
      }
      const Layout probe = draw_region(random);
      ElementMap::Label lowest = ElementMap::none;
      for_each_element(probe, [&](std::size_t index) { lowest = std::min(lowest, plain[index]); });
      wrong += map.lowest_in(probe) == lowest ? 0 : 1;
    }
    plain.push_back(ElementMap::none);
    wrong += held == std::set(plain.begin(), plain.end()) ? 0 : 1;
    map.assign(Layout::packed({20000}), ElementMap::none);
    wrong += map.empty() ? 0 : 1;
  }
  CHECK(wrong == 0);
}

TEST_CASE("An element map skips through huge regions") {
  constexpr std::int64_t half = std::int64_t{1} << 58;
  const Layout even{.shape = {half}, .strides = {2}};
  const Layout odd{.shape = {half}, .strides = {2}, .offset = 1};
  ElementMap map;
  map.assign(Layout::packed({2 * half}), 5);
  map.assign({.offset = half + 1}, 3);
  CHECK(map.lowest_in(even) == 5);
  CHECK(map.lowest_in(odd) == 3);
  map.assign(odd, 5);
  CHECK(map.lowest_in(odd) == 5);
}

TEST_CASE("A region index finds every overlap") {
  std::mt19937 random(2);
  detail::RegionIndex index;
  std::vector<Layout> regions;
  int wrong = 0;
  for (std::size_t id = 0; id < 300; ++id) {
    const Layout region = draw_region(random);
    std::set<std::size_t> near;
    index.any_near(region, [&](std::size_t found) { return !near.insert(found).second; });
    for (std::size_t other = 0; other < id; ++other) {
      const bool is_erased = other % 7 == 0;
      const bool is_found = near.contains(other);
      wrong += (is_erased ? is_found : !is_found && may_overlap(region, regions[other])) ? 1 : 0;
    }
    index.insert(regions.emplace_back(region), id);
    if (id % 7 == 0) {
      index.erase(region, id);
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("A region index passes over other rows, columns and slots") {
  constexpr std::int64_t count = 1000;
  const Layout first = GENERATE(Layout{{16}, {1}}, Layout{{50, 16}, {16 * count, 1}},
                                Layout{{2, 3, 16}, {64 * count, 16 * count, 1}});
  detail::RegionIndex index;
  std::int64_t visits = 0;
  for (Layout region = first; region.offset < 16 * count; region.offset += 16) {
    index.any_near(region, [&](std::size_t /*id*/) { return ++visits < 0; });
    index.insert(region, static_cast<std::size_t>(region.offset));
  }
  CHECK(visits < 3 * count);
}

}  // namespace
}  // namespace cuactor::test::regions_tests
