#pragma once

// The kernel of pad, tile and flip, for the host and CUDA alike.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/shape/mapping.hpp>

namespace cuactor::detail::rearrange {

/// Divides a 32-bit index by a multiplication, and a 64-bit one the slow way.
class IndexDivisor {
 public:
  explicit IndexDivisor(std::int64_t value = 1)
      : value_(value), narrow_(value <= INT32_MAX ? value : 1) {}

  /// Gives the remainder, and leaves the quotient in `index`.
  template <class Index>
  CUACTOR_HOST_DEVICE Index split_off(Index& index) const {
    if constexpr (sizeof(Index) == sizeof(std::int32_t)) {
      const Divisor::Division division = narrow_.divide(static_cast<std::uint32_t>(index));
      index = static_cast<Index>(division.quotient);
      return static_cast<Index>(division.remainder);
    } else {
      const Index remainder = index % value_;
      index /= value_;
      return remainder;
    }
  }

 private:
  std::int64_t value_;
  Divisor narrow_;
};

/// An `AxisMap` that is ready to be evaluated.
class RemappedAxis : public AxisMap {
 public:
  RemappedAxis() = default;
  explicit RemappedAxis(const AxisMap& map) : AxisMap(map) {
    const std::int64_t period =
        mode == PadMode::reflect && source_size > 1 ? 2 * (source_size - 1) : source_size;
    period_ = IndexDivisor(period);
    phase_ = period - (before % period);
  }

  /// The source's coordinate for the target's, or -1 where the constant lies.
  template <class Index>
  [[nodiscard]] CUACTOR_HOST_DEVICE Index source_of(Index position) const {
    const auto last = static_cast<Index>(source_size - 1);
    const Index shifted = position - static_cast<Index>(before);
    if (shifted >= 0 && shifted <= last) {
      return shifted;
    }
    if (mode == PadMode::constant) {
      return -1;
    }
    if (mode == PadMode::edge) {
      return shifted < 0 ? 0 : last;
    }
    Index periods = position + static_cast<Index>(phase_);
    const Index within = period_.split_off(periods);
    // Only a reflection's period has a second half, in which it runs backwards.
    return within <= last ? within : (2 * last) - within;
  }

 private:
  IndexDivisor period_;
  /// Like minus `before` in its remainder, but positive.
  std::int64_t phase_ = 0;
};

/// Reverses the order of the elements in a unit, which have `element` bytes each.
template <class Unit>
CUACTOR_HOST_DEVICE Unit reversed_elements(const Unit& unit, int element) {
  if constexpr (std::is_same_v<Unit, WidestUnit>) {
    // Elements of eight bytes keep their two words in order.
    const auto word = [&](int which) {
      return element == 8 ? unit.values[which ^ 2]
                          : reversed_elements(unit.values[3 - which], element);
    };
    return {{word(0), word(1), word(2), word(3)}};
  } else {
    // Swaps the halves, then the halves of each half, and so on.
    Unit bits = unit;
    static_for<std::bit_width(sizeof(Unit)) - 1>([&](int level) {
      const int shift = static_cast<int>(4 * sizeof(Unit)) >> level;
      const auto lower = static_cast<Unit>(UINT64_MAX / ((std::uint64_t{1} << shift) + 1));
      if (8 * element <= shift) {
        bits = static_cast<Unit>(((bits & lower) << shift) | ((bits >> shift) & lower));
      }
    });
    return bits;
  }
}

/// Runs a simplified mapping. An item is a few units of one row of the target, which share the work
/// of finding that row. They lie far apart, so that neighbouring items touch neighbouring units.
template <class Unit>
class Remap {
 public:
  /// `constant` holds the bytes of the padding's value, over and over.
  Remap(const Mapping& mapping, const WidestUnit& constant)
      : source_(mapping.source),
        target_(mapping.target),
        rank_(mapping.rank),
        row_items_(divide_up(mapping.axes[0].size, units_each)),
        reversed_element_(static_cast<int>(mapping.reversed_element)) {
    std::memcpy(&constant_, &constant, sizeof constant_);
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      const std::int64_t items = axis == 0 ? row_items_ : mapping.axes[axis].size;
      axes_[axis] = RemappedAxis(mapping.axes[axis]);
      items_[axis] = IndexDivisor(items);
      count_ *= items;
      // A position plus a phase is under three times the size.
      narrow_ = narrow_ && count_ <= INT32_MAX && mapping.axes[axis].size <= INT32_MAX / 3;
    }
  }

  [[nodiscard]] std::int64_t count() const { return count_; }

  CUACTOR_HOST_DEVICE void operator()(std::int64_t item) const {
    narrow_ ? move(static_cast<std::int32_t>(item)) : move(item);
  }

 private:
  static constexpr int units_each = std::min<int>(vector_bytes / sizeof(Unit), 4);

  template <class Index>
  CUACTOR_HOST_DEVICE void move(Index item) const {
    const Index first = items_[0].split_off(item);
    std::int64_t from = 0;
    std::int64_t to = 0;
    bool has_source = true;
    for (std::size_t axis = 1; axis < rank_; ++axis) {
      const Index position = items_[axis].split_off(item);
      const Index found = axes_[axis].source_of(position);
      has_source = has_source && found >= 0;
      from += found * axes_[axis].source_stride;
      to += position * axes_[axis].target_stride;
    }
    const RemappedAxis& row = axes_[0];
    const auto size = static_cast<Index>(row.size);
    const auto column = [&](int which) { return first + (which * static_cast<Index>(row_items_)); };
    // All loads come first, so that a GPU waits for them together.
    Unit units[units_each];
    static_for<units_each>([&](int which) {
      const Index found = has_source && column(which) < size ? row.source_of(column(which)) : -1;
      units[which] = constant_;
      if (found >= 0) {
        units[which] =
            *reinterpret_cast<const Unit*>(source_ + (from + (found * row.source_stride)));
      }
    });
    if (reversed_element_ != 0) {
      static_for<units_each>(
          [&](int which) { units[which] = reversed_elements(units[which], reversed_element_); });
    }
    static_for<units_each>([&](int which) {
      if (column(which) < size) {
        *reinterpret_cast<Unit*>(target_ + (to + (column(which) * row.target_stride))) =
            units[which];
      }
    });
  }

  Unit constant_{};
  const std::byte* source_;
  std::byte* target_;
  std::size_t rank_;
  std::int64_t row_items_;
  int reversed_element_;
  std::int64_t count_ = 1;
  /// Whether all indices fit in 32 bits. Offsets have 64 either way.
  bool narrow_ = true;
  std::array<RemappedAxis, max_rank> axes_{};
  std::array<IndexDivisor, max_rank> items_;
};

}  // namespace cuactor::detail::rearrange
