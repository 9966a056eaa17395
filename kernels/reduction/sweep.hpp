#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <cuactor/kernels/common/stored_type.hpp>

namespace cuactor::detail {

/// One pass over the terms of an output: it transforms each, and combines them into a total. Both
/// steps are values, so that one kernel serves every reduction. `Real` is `float`, `double` or
/// `std::int64_t`.
struct ReduceSweep {
  /// The pivot is a number that a first sweep hands to a second. In a first sweep it is 1.
  enum class Transform : std::uint8_t {
    none,
    magnitude,
    square,    ///< (x * pivot)²
    exp,       ///< exp(x - pivot)
    position,  ///< Where x is, if it equals the pivot.
  };
  enum class Combine : std::uint8_t { add, multiply, min, max };

  /// The total of no terms.
  template <class Real>
  [[nodiscard]] CUACTOR_HOST_DEVICE Real identity() const {
    using Limits = std::numeric_limits<Real>;
    switch (combine) {
      case Combine::min:
        return Limits::has_infinity ? Limits::infinity() : Limits::max();
      case Combine::max:
        return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
      default:
        return combine == Combine::multiply ? 1 : 0;
    }
  }

  /// Calls `use(function)`, where `function(x, pivot, position)` transforms a term. A loop inside
  /// `use` then has no switch in it.
  template <class Real, class Use>
  CUACTOR_HOST_DEVICE void with_transform(const Use& use) const {
    switch (transform) {
      case Transform::none:
        return use([](Real x, Real, auto) { return x; });
      case Transform::magnitude:
        return use([](Real x, Real, auto) { return x < 0 ? times(x, Real{-1}) : x; });
      case Transform::square:
        return use(
            [](Real x, Real pivot, auto) { return times(times(x, pivot), times(x, pivot)); });
      case Transform::exp:
        if constexpr (std::is_floating_point_v<Real>) {
          use([](Real x, Real pivot, auto) { return std::exp(x - pivot); });
        }
        return;
      case Transform::position:
        return use([absent = identity<Real>()](Real x, Real pivot, auto position) {
          // A NaN among the terms has become the pivot.
          return x == pivot || is_nan(x) ? static_cast<Real>(position) : absent;
        });
    }
  }

  /// The same for `function(left, right)`, which combines two totals. NaN wins.
  template <class Real, class Use>
  CUACTOR_HOST_DEVICE void with_combine(const Use& use) const {
    switch (combine) {
      case Combine::add:
        return use([](Real left, Real right) {
          return static_cast<Real>(static_cast<Modular<Real>>(left) +
                                   static_cast<Modular<Real>>(right));
        });
      case Combine::multiply:
        return use([](Real left, Real right) { return times(left, right); });
      case Combine::min:
        return use(
            [](Real left, Real right) { return right < left || is_nan(right) ? right : left; });
      case Combine::max:
        return use(
            [](Real left, Real right) { return right > left || is_nan(right) ? right : left; });
    }
  }

  template <class Real>
  CUACTOR_HOST_DEVICE Real operator()(Real left, Real right) const {
    with_combine<Real>([&](const auto& function) { left = function(left, right); });
    return left;
  }

  Transform transform = Transform::none;
  Combine combine = Combine::add;

 private:
  template <class Real>
  CUACTOR_HOST_DEVICE static Real times(Real left, Real right) {
    return static_cast<Real>(static_cast<Modular<Real>>(left) * static_cast<Modular<Real>>(right));
  }

  template <class Real>
  CUACTOR_HOST_DEVICE static bool is_nan([[maybe_unused]] Real x) {
    if constexpr (std::is_floating_point_v<Real>) {
      return std::isnan(x);
    } else {
      return false;
    }
  }
};

}  // namespace cuactor::detail
