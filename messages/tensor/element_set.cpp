#include <algorithm>

#include <cuactor/kernels/common/offset_calculator.hpp>
#include <cuactor/messages/tensor/element_set.hpp>

namespace cuactor::detail {
namespace {

/// Calls `visit(word, mask)` for each word that holds some of the bits from `begin` to `end`.
template <class Words, class Visit>
void for_each_word(Words& words, std::size_t begin, std::size_t end, const Visit& visit) {
  while (begin < end) {
    const std::size_t length = std::min(end - begin, 64 - (begin % 64));
    visit(words[begin / 64], (UINT64_MAX >> (64 - length)) << (begin % 64));
    begin += length;
  }
}

}  // namespace

template <class Visit>
void ElementSet::for_each_piece(const Layout& region, const Visit& visit) {
  Layout distinct = region;
  for (std::size_t axis = 0; axis < distinct.rank(); ++axis) {
    if (distinct.strides[axis] == 0) {
      distinct.shape[axis] = std::min<std::int64_t>(distinct.shape[axis], 1);
    }
  }
  if (distinct.count() > distinct.extent()) {
    distinct = Layout::packed({distinct.extent()});
  }
  const OffsetCalculator<1> offset_calc({&distinct});
  const std::int64_t run = offset_calc.row_strides()[0] == 1 ? offset_calc.row_length() : 1;
  for (std::int64_t index = 0; index < offset_calc.count(); index += run) {
    std::int64_t begin = region.offset + offset_calc.at(index)[0];
    for (const std::int64_t end = begin + run; begin < end;) {
      const std::int64_t within = begin % page_size;
      const std::int64_t length = std::min(end - begin, page_size - within);
      if (!visit(begin / page_size, static_cast<std::size_t>(within),
                 static_cast<std::size_t>(within + length))) {
        return;
      }
      begin += length;
    }
  }
}

ElementSet::ElementSet(const Layout& region) {
  for_each_piece(region, [this](std::int64_t page, std::size_t begin, std::size_t end) {
    if (end - begin == page_size) {
      pages_[page] = nullptr;
      return true;
    }
    const auto [entry, is_new] = pages_.try_emplace(page);
    if (is_new) {
      entry->second = std::make_unique<Bits>();
    }
    if (entry->second) {
      for_each_word(*entry->second, begin, end, [](auto& word, auto mask) { word |= mask; });
    }
    return true;
  });
}

bool ElementSet::may_intersect(const Layout& region) const {
  const auto first = pages_.lower_bound(region.offset / page_size);
  return first != pages_.end() && first->first * page_size < region.offset + region.extent();
}

void ElementSet::erase(const Layout& region) {
  if (!may_intersect(region)) {
    return;
  }
  for_each_piece(region, [this](std::int64_t page, std::size_t begin, std::size_t end) {
    const auto entry = pages_.find(page);
    if (entry == pages_.end()) {
      return true;
    }
    if (end - begin == page_size) {
      pages_.erase(entry);
      return true;
    }
    if (!entry->second) {
      entry->second = std::make_unique<Bits>();
      entry->second->fill(UINT64_MAX);
    }
    for_each_word(*entry->second, begin, end, [](auto& word, auto mask) { word &= ~mask; });
    return true;
  });
  const std::int64_t end = region.offset + region.extent();
  for (auto entry = pages_.lower_bound(region.offset / page_size);
       entry != pages_.end() && entry->first * page_size < end;) {
    entry = entry->second && *entry->second == Bits{} ? pages_.erase(entry) : std::next(entry);
  }
}

bool ElementSet::intersects(const Layout& region) const {
  if (!may_intersect(region)) {
    return false;
  }
  bool found = false;
  for_each_piece(region, [&](std::int64_t page, std::size_t begin, std::size_t end) {
    const auto entry = pages_.find(page);
    if (entry != pages_.end() && entry->second) {
      for_each_word(*entry->second, begin, end,
                    [&](auto word, auto mask) { found = found || (word & mask) != 0; });
    } else {
      found = entry != pages_.end();
    }
    return !found;
  });
  return found;
}

}  // namespace cuactor::detail
