#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include <cuactor/messages/tensor/overlap.hpp>

namespace cuactor::detail {
namespace {

/// The multiples of `stride` from 0 to `last` times it.
struct Term {
  std::int64_t stride = 0;
  std::int64_t last = 0;
};

/// Finds whether one multiple from each term can add up to a target.
class Search {
 public:
  void add(const Layout& layout) {
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      const Term term{.stride = layout.strides[axis], .last = layout.shape[axis] - 1};
      if (term.stride == 0 || term.last == 0) {
        continue;
      }
      const std::span scope(terms_.data(), count_);
      if (const auto same = std::ranges::find(scope, term.stride, &Term::stride);
          same != scope.end()) {
        same->last += term.last;
      } else {
        terms_[count_++] = term;
      }
    }
  }

  bool may_reach(std::int64_t target) {
    std::ranges::sort(terms_, std::greater{}, &Term::stride);
    for (std::size_t index = count_; index-- > 0;) {
      largest_[index] = largest_[index + 1] + (terms_[index].stride * terms_[index].last);
      divisor_[index] = std::gcd(divisor_[index + 1], terms_[index].stride);
    }
    return reaches(0, target);
  }

 private:
  bool reaches(std::size_t index, std::int64_t target) {  // NOLINT(misc-no-recursion): 16 deep
    if (index == count_) {
      return target == 0;
    }
    if (--steps_left_ < 0) {
      return true;
    }
    if (target % divisor_[index] != 0) {
      return false;
    }
    const auto [stride, last] = terms_[index];
    for (std::int64_t times = std::min(last, target / stride);
         times >= 0 && target - (times * stride) <= largest_[index + 1]; --times) {
      if (reaches(index + 1, target - (times * stride))) {
        return true;
      }
    }
    return false;
  }

  std::array<Term, 2 * max_rank> terms_{};
  std::size_t count_ = 0;
  /// Of the terms from each index on: their largest sum, and what divides all their sums.
  std::array<std::int64_t, (2 * max_rank) + 1> largest_{};
  std::array<std::int64_t, (2 * max_rank) + 1> divisor_{};
  int steps_left_ = 100'000;
};

}  // namespace

bool may_overlap(const Layout& first, const Layout& second) {
  const std::int64_t first_end = first.offset + first.extent();
  const std::int64_t second_end = second.offset + second.extent();
  if (std::max(first.offset, second.offset) >= std::min(first_end, second_end)) {
    return false;
  }
  // They meet if steps forward from the start of one and back from the end of the other cover the
  // distance between those two.
  Search search;
  search.add(first);
  search.add(second);
  return search.may_reach(second_end - 1 - first.offset);
}

bool may_repeat_elements(const Layout& layout) {
  // No element repeats if each axis steps past all that the axes with smaller strides can reach.
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] < 2) {
      continue;
    }
    std::int64_t reach = 0;
    for (std::size_t other = 0; other < layout.rank(); ++other) {
      if (other != axis && layout.strides[other] <= layout.strides[axis]) {
        reach += (layout.shape[other] - 1) * layout.strides[other];
      }
    }
    if (layout.strides[axis] <= reach) {
      return layout.count() > 0;
    }
  }
  return false;
}

bool lies_within(const Layout& view, const Layout& whole) {
  const bool has_no_gaps = whole.extent() == whole.count() && !may_repeat_elements(whole);
  return is_same_view(view, whole) ||
         (has_no_gaps && view.offset >= whole.offset &&
          view.offset + view.extent() <= whole.offset + whole.extent());
}

bool is_same_view(const Layout& first, const Layout& second) {
  if (first.offset != second.offset || first.shape != second.shape) {
    return false;
  }
  for (std::size_t axis = 0; axis < first.rank(); ++axis) {
    if (first.shape[axis] > 1 && first.strides[axis] != second.strides[axis]) {
      return false;
    }
  }
  return true;
}

}  // namespace cuactor::detail
