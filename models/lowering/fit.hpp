#pragma once

// How safe it is to round a value to a model's narrow dtype.

#include <cstdint>
#include <limits>

#include <cuactor/base/dtype.hpp>

namespace cuactor::detail::ir {

/// From the safest to round to the least safe.
enum class Fit : std::uint8_t {
  /// Any step may round it: an activation of the network, or a constant of moderate size.
  fits,
  /// It could be anything, as an input or a sum could. Only a step that gains much from running
  /// narrow rounds it, such as a product.
  unknown,
  /// It follows from integers that 16 bits may not hold, and from constants. Nothing rounds it,
  /// but a layer's result or a combination with other data is `unknown` again.
  from_integers,
  /// It is likely to vanish or to overflow, as a square or a tiny constant is. The same holds,
  /// but a layer's result is extreme too.
  extreme,
  /// It holds a constant that would overflow, as a mask does. So does all that is computed from
  /// it, up to a softmax, a norm or the like.
  too_large,
};

/// The largest magnitude that counts as fitting. The sum of two such numbers is finite still.
constexpr double largest_fitting(DType narrow) {
  return narrow == DType::f16 ? 30000 : 1e30;
}

/// For a constant whose largest finite magnitude is at most `magnitude`.
constexpr Fit fit_of_magnitude(double magnitude, DType narrow) {
  const double least_normal = narrow == DType::f16 ? 0x1p-14 : std::numeric_limits<float>::min();
  if (!(magnitude <= largest_fitting(narrow))) {
    return Fit::too_large;
  }
  return magnitude > 0 && magnitude < least_normal ? Fit::extreme : Fit::fits;
}

}  // namespace cuactor::detail::ir
