#pragma once

// The kernel of concatenation, for the host and CUDA alike. One launch makes several strided
// copies. Their descriptions travel as its arguments, which CUDA limits to 4 KiB, so they are
// small.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <cuactor/kernels/common/divisor.hpp>
#include <cuactor/kernels/shape/mapping.hpp>

namespace cuactor::detail::rearrange {

/// A simplified mapping without padding or flips, in 32 bits. An item is a few units. They lie far
/// apart, so that neighbouring items touch neighbouring units.
class CompactCopy {
 public:
  [[nodiscard]] static bool can_hold(const Mapping& mapping) {
    std::int64_t count = 1;
    std::int64_t source_reach = 0;
    std::int64_t target_reach = 0;
    for (std::size_t axis = 0; axis < mapping.rank; ++axis) {
      const AxisMap& map = mapping.axes[axis];
      count *= map.size;
      source_reach += (map.size - 1) * map.source_stride;
      target_reach += (map.size - 1) * map.target_stride;
    }
    return mapping.rank <= most_axes && count <= INT32_MAX && source_reach <= UINT32_MAX &&
           target_reach <= UINT32_MAX;
  }

  CompactCopy() = default;
  explicit CompactCopy(const Mapping& mapping)
      : source_(mapping.source),
        target_(mapping.target),
        unit_(static_cast<std::uint32_t>(mapping.unit)) {
    for (std::size_t axis = 0; axis < mapping.rank; ++axis) {
      const AxisMap& map = mapping.axes[axis];
      axes_[axis] = {Divisor(map.size), static_cast<std::uint32_t>(map.source_stride),
                     static_cast<std::uint32_t>(map.target_stride)};
      count_ *= static_cast<std::uint32_t>(map.size);
    }
  }

  /// A whole number of warps, so that the threads of each work on one copy.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::uint32_t items() const {
    constexpr std::uint32_t warp = 32;
    return (count_ + (units_each * warp) - 1) / (units_each * warp) * warp;
  }

  CUACTOR_HOST_DEVICE void operator()(std::uint32_t item) const {
    std::uint32_t from[units_each]{};
    std::uint32_t to[units_each]{};
    const auto index = [&](int which) { return item + (which * items()); };
    static_for<units_each>([&](int which) {
      // A unit past the end reads the first one, and is not written.
      std::uint32_t rest = index(which) < count_ ? index(which) : 0;
      static_for<most_axes>([&](int axis) {
        const Divisor::Division division = axes_[axis].size.divide(rest);
        rest = division.quotient;
        from[which] += division.remainder * axes_[axis].source_stride;
        to[which] += division.remainder * axes_[axis].target_stride;
      });
    });
    visit_unit(unit_, [&]<class Unit>() {
      // All loads come first, so that a GPU waits for them together.
      Unit units[units_each];
      static_for<units_each>(
          [&](int which) { units[which] = *reinterpret_cast<const Unit*>(source_ + from[which]); });
      static_for<units_each>([&](int which) {
        if (index(which) < count_) {
          *reinterpret_cast<Unit*>(target_ + to[which]) = units[which];
        }
      });
    });
  }

 private:
  static constexpr int most_axes = 4;
  static constexpr int units_each = 4;

  struct Axis {
    Divisor size{1};
    std::uint32_t source_stride = 0;
    std::uint32_t target_stride = 0;
  };

  const std::byte* source_ = nullptr;
  std::byte* target_ = nullptr;
  std::uint32_t unit_ = 1;
  std::uint32_t count_ = 1;
  std::array<Axis, most_axes> axes_{};
};

/// The items of up to `capacity` copies, one copy after the other.
template <std::size_t capacity>
class CopyBatch {
  static_assert(std::has_single_bit(capacity));

 public:
  static constexpr std::size_t most_copies = capacity;

  CopyBatch() { starts_.fill(INT64_MAX); }

  [[nodiscard]] bool is_full() const { return size_ == capacity; }
  [[nodiscard]] std::int64_t count() const { return count_; }

  void add(const CompactCopy& copy) {
    copies_[size_] = copy;
    starts_[size_++] = count_;
    count_ += copy.items();
  }

  CUACTOR_HOST_DEVICE void operator()(std::int64_t item) const {
    // A binary search for the last copy that starts at this item or before it.
    std::size_t which = 0;
    for (std::size_t step = capacity / 2; step > 0; step /= 2) {
      which += starts_[which + step] <= item ? step : 0;
    }
    copies_[which](static_cast<std::uint32_t>(item - starts_[which]));
  }

 private:
  std::array<CompactCopy, capacity> copies_{};
  std::array<std::int64_t, capacity> starts_{};
  std::size_t size_ = 0;
  std::int64_t count_ = 0;
};

/// Most concatenations have few inputs, and a launch with fewer bytes of arguments is quicker.
using SmallCopyBatch = CopyBatch<4>;
using LargeCopyBatch = CopyBatch<32>;
static_assert(sizeof(LargeCopyBatch) < 4000);

}  // namespace cuactor::detail::rearrange
