#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <cuactor/base/layout.hpp>
#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/common/element.hpp>

namespace cuactor::detail {

/// Visits the elements of `N` layouts of one shape together, in the memory order of the first.
/// Axes that run on from each other in all of them are merged. It can be passed to a CUDA kernel.
template <std::size_t N>
class OffsetCalculator {
 public:
  /// Each layout's distance from its first element.
  using Offsets = std::array<std::int64_t, N>;

  explicit OffsetCalculator(const std::array<const Layout*, N>& layouts)
      : count_(layouts[0]->count()) {
    const Layout& first = *layouts[0];
    std::array<bool, max_rank> placed{};
    for (std::size_t round = 0; round < first.rank(); ++round) {
      std::size_t axis = max_rank;
      for (std::size_t other = 0; other < first.rank(); ++other) {
        if (!placed[other] && (axis == max_rank || first.strides[other] < first.strides[axis])) {
          axis = other;
        }
      }
      placed[axis] = true;
      Offsets strides{};
      std::ranges::transform(layouts, strides.begin(),
                             [&](const Layout* layout) { return layout->strides[axis]; });
      append(first.shape[axis], strides);
    }
    if (rank_ == 0) {
      sizes_[0] = 1;
      strides_[0].fill(1);
      rank_ = 1;
    }
    for (std::size_t axis = 0; count_ > 0 && is_narrow() && axis + 1 < rank_; ++axis) {
      divisors_[axis] = Divisor(sizes_[axis]);
    }
  }

  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t count() const { return count_; }
  /// The length of the innermost merged axis, and each layout's stride along it.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::int64_t row_length() const { return sizes_[0]; }
  [[nodiscard]] CUACTOR_HOST_DEVICE Offsets row_strides() const { return strides_[0]; }
  /// Whether every layout is one run without gaps, in the same order.
  [[nodiscard]] bool is_flat() const {
    return rank_ == 1 && std::ranges::count(strides_[0], 1) == N;
  }

  /// Layout number `which` over the merged axes, innermost first.
  [[nodiscard]] Layout merged(std::size_t which) const {
    Layout layout;
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      layout.shape.push_back(sizes_[axis]);
      layout.strides.push_back(strides_[axis][which]);
    }
    return layout;
  }

  /// Where element number `index` lies in each layout.
  [[nodiscard]] CUACTOR_HOST_DEVICE Offsets at(std::int64_t index) const {
    return is_narrow() ? locate(static_cast<std::uint32_t>(index)) : locate(index);
  }

  /// Calls `function(offsets)` for each element, on the host.
  template <class Function>
  void for_each(const Function& function) const {
    for (std::int64_t start = 0; start < count_; start += row_length()) {
      Offsets offsets = at(start);
      for (std::int64_t step = 0; step < row_length(); ++step) {
        function(offsets);
        for (std::size_t which = 0; which < N; ++which) {
          offsets[which] += strides_[0][which];
        }
      }
    }
  }

 private:
  void append(std::int64_t size, const Offsets& strides) {
    if (size == 1) {
      return;
    }
    bool runs_on = rank_ > 0;
    for (std::size_t which = 0; runs_on && which < N; ++which) {
      runs_on = strides[which] == strides_[rank_ - 1][which] * sizes_[rank_ - 1];
    }
    if (runs_on) {
      sizes_[rank_ - 1] *= size;
    } else {
      sizes_[rank_] = size;
      strides_[rank_++] = strides;
    }
  }

  /// A GPU has no instruction that divides. With indices of 31 bits, a `Divisor` does it in three.
  [[nodiscard]] CUACTOR_HOST_DEVICE bool is_narrow() const { return count_ <= INT32_MAX; }

  template <class Index>
  [[nodiscard]] CUACTOR_HOST_DEVICE Offsets locate(Index index) const {
    Offsets offsets{};
    const auto advance = [&](std::size_t axis, Index position) {
      for (std::size_t which = 0; which < N; ++which) {
        offsets[which] += static_cast<std::int64_t>(position) * strides_[axis][which];
      }
    };
    const auto outermost = static_cast<unsigned>(rank_) - 1;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (unsigned axis = 0; axis < outermost; ++axis) {
      if constexpr (sizeof(Index) == sizeof(std::uint32_t)) {
        const Divisor::Division division = divisors_[axis].divide(index);
        advance(axis, division.remainder);
        index = division.quotient;
      } else {
        advance(axis, index % sizes_[axis]);
        index /= sizes_[axis];
      }
    }
    advance(outermost, index);
    return offsets;
  }

  std::int64_t count_;
  std::size_t rank_ = 0;
  std::array<std::int64_t, max_rank> sizes_{};  // innermost first
  std::array<Offsets, max_rank> strides_{};
  std::array<Divisor, max_rank> divisors_{};
};

}  // namespace cuactor::detail
