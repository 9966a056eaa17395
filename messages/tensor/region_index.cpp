#include <bit>
#include <iterator>

#include <cuactor/messages/tensor/region_index.hpp>
#include <cuactor/messages/tensor/runs.hpp>

namespace cuactor::detail {
namespace {

/// The period of a region that does not repeat. Its band is all that it spans.
constexpr std::int64_t longest_period = std::int64_t{1} << 62;

/// How many neighbouring positions hold all of the region's elements, counted modulo `period`.
std::int64_t band_width(const Layout& region, std::int64_t period) {
  std::int64_t width = 1;
  for (std::size_t axis = 0; axis < region.rank(); ++axis) {
    width += (region.shape[axis] - 1) * (region.strides[axis] % period);
  }
  return width;
}

std::int64_t next_power_of_two(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

}  // namespace

// The period is the stride of which the band takes the smallest share.
RegionIndex::Shelf RegionIndex::shelf_for(const Layout& region) {
  const Layout axes = simplified(region);
  std::int64_t period = longest_period;
  std::int64_t most_bands = 1;
  for (const std::int64_t stride : axes.strides) {
    if (const std::int64_t bands = stride / band_width(axes, stride); bands > most_bands) {
      most_bands = bands;
      period = stride;
    }
  }
  const std::int64_t length = next_power_of_two(axes.extent());
  return {.length = length,
          .cell = axes.offset / length,
          .period = period,
          .width = next_power_of_two(band_width(axes, period))};
}

void RegionIndex::insert(const Layout& region, std::size_t id) {
  if (region.count() > 0) {
    const Shelf shelf = shelf_for(region);
    shelves_[shelf].emplace(region.offset % shelf.period, id);
  }
}

void RegionIndex::erase(const Layout& region, std::size_t id) {
  const auto found = region.count() > 0 ? shelves_.find(shelf_for(region)) : shelves_.end();
  if (found != shelves_.end()) {
    found->second.erase({region.offset % found->first.period, id});
    if (found->second.empty()) {
      shelves_.erase(found);
    }
  }
}

bool RegionIndex::any_near(const Layout& region,
                           const std::function<bool(std::size_t)>& visit) const {
  if (region.count() == 0) {
    return false;
  }
  const std::int64_t last = region.offset + region.extent() - 1;
  // One pass for each length, from the end.
  for (auto end = shelves_.end(); end != shelves_.begin();) {
    const std::int64_t length = std::prev(end)->first.length;
    for (auto next = shelves_.lower_bound({.length = length, .cell = (region.offset / length) - 1});
         next != end && next->first.cell <= last / length; ++next) {
      if (any_on(next->first, next->second, region, visit)) {
        return true;
      }
    }
    end = shelves_.lower_bound({.length = length});
  }
  return false;
}

bool RegionIndex::any_on(const Shelf& shelf, const Bands& bands, const Layout& region,
                         const std::function<bool(std::size_t)>& visit) {
  const auto any_between = [&](std::int64_t begin, std::int64_t end) {
    for (auto next = bands.lower_bound({begin, 0}); next != bands.end() && next->first < end;
         ++next) {
      if (visit(next->second)) {
        return true;
      }
    }
    return false;
  };
  // A band meets the region's if it begins within that, or less than its own width before.
  const std::int64_t period = shelf.period;
  const std::int64_t starts = shelf.width - 1 + band_width(region, period);
  if (starts >= period) {
    return any_between(0, period);
  }
  const std::int64_t first = ((region.offset % period) + period - (shelf.width - 1)) % period;
  return any_between(first, first + starts) || any_between(0, first + starts - period);
}

}  // namespace cuactor::detail
