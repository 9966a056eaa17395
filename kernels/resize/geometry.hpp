#pragma once

// Where the elements of a resized tensor lie in its input, for the host and CUDA alike.

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include <cuactor/base/layout.hpp>
#include <cuactor/kernels/common/element.hpp>
#include <cuactor/kernels/resize/parameters.hpp>

namespace cuactor::detail {

/// Every coordinate transformation, as `(rising * i + falling * (last - i) + start) / divisor +
/// shift`. Where the sizes alone decide it, all above the division is exact. So a position that
/// should be whole, or halfway between two elements, is exactly that.
struct SourcePositions {
  double rising = 1;
  /// Only a crop has it, which makes both of its ends exact.
  double falling = 0;
  double last = 0;
  double start = 0;
  double divisor = 1;
  double shift = 0;

  /// No product is left for a compiler to fuse with a sum, so every backend gives the same bits.
  [[nodiscard]] CUACTOR_HOST_DEVICE double at(std::int64_t index) const {
    const auto i = static_cast<double>(index);
    return (std::fma(rising, i, std::fma(falling, last - i, start)) / divisor) + shift;
  }
};

struct ResizeAxis {
  std::int64_t input = 1;
  std::int64_t output = 1;
  std::int64_t x_stride = 0;
  std::int64_t y_stride = 0;
  /// If not, each element stays where it is, and the members below are not used.
  bool resized = false;
  /// Its number among the resized axes, counted from the tensor's last. Sums go in this order, so
  /// that their rounding does not depend on the strides.
  std::size_t order = 0;
  SourcePositions positions{};
  /// Below one where antialiasing widens the filter.
  double filter_scale = 1;
  /// How far from a position the filter reaches.
  double support = 1;
};

struct ResizeGeometry {
  /// What an element of y is made from, as far as the axes that are not resized tell.
  struct Place {
    std::int64_t x = 0;
    std::int64_t y = 0;
    /// Whether a crop puts it outside x.
    bool outside = false;
  };

  /// For checked parameters, and a y that has elements.
  static ResizeGeometry of(const Layout& x, const Layout& y, const ResizeParameters& parameters);

  /// In y's memory order, innermost first. An axis of one element that stays so is left out.
  std::array<ResizeAxis, max_rank> axes{};
  std::size_t rank = 0;
  std::size_t resized_rank = 0;
  std::int64_t count = 0;
  /// Nearest if no axis is resized, which makes a copy.
  Interpolation interpolation = Interpolation::nearest;
  NearestRounding rounding = NearestRounding::floor;
  bool crops = false;
  /// These two are false where they would change nothing.
  bool antialiases = false;
  bool excludes_outside = false;

  /// Locates element number `index` of y. Calls `function(axis, position)` for each resized axis,
  /// unless a crop puts the position outside x.
  template <class Function>
  [[nodiscard]] CUACTOR_HOST_DEVICE Place locate(std::int64_t index,
                                                 const Function& function) const {
    Place place;
    for (std::size_t number = 0; number < rank; ++number) {
      const ResizeAxis& axis = axes[number];
      // 64-bit division is several times slower on a GPU.
      const std::int64_t rest = count <= INT32_MAX ? static_cast<std::uint32_t>(index) /
                                                         static_cast<std::uint32_t>(axis.output)
                                                   : index / axis.output;
      const std::int64_t along = index - (rest * axis.output);
      index = rest;
      place.y += along * axis.y_stride;
      if (!axis.resized) {
        place.x += along * axis.x_stride;
      } else if (const double position = axis.positions.at(along);
                 !crops || (position >= 0 && position <= static_cast<double>(axis.input - 1))) {
        function(axis, position);
      } else {
        place.outside = true;
      }
    }
    return place;
  }
};

}  // namespace cuactor::detail
