#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include <cuactor/base/dtype.hpp>

namespace cuactor {

/// One number, for a request whose dtype may be known only at run time. It holds every value of
/// every dtype exactly, since integers stay integers.
class Scalar {
 public:
  constexpr Scalar() = default;
  template <class T>
    requires std::integral<T> || std::same_as<T, Boolean>
  constexpr Scalar(T value)
      : integer_(static_cast<std::int64_t>(+value)), real_(static_cast<double>(+value)) {}
  template <Floating T>
  constexpr Scalar(T value) : is_real_(1), real_(static_cast<double>(value)) {}

  [[nodiscard]] constexpr bool is_integer() const { return is_real_ == 0; }
  /// Only if `is_integer()`.
  [[nodiscard]] constexpr std::int64_t integer() const { return integer_; }
  [[nodiscard]] constexpr double real() const { return real_; }

 private:
  // Each is eight bytes wide, so that a request's parameters can hold a Scalar.
  std::int64_t is_real_ = 0;
  std::int64_t integer_ = 0;
  double real_ = 0;
};

/// One element of a `Tensor<T>`.
template <ElementOrAny T>
using ValueOf = std::conditional_t<std::same_as<T, Any>, Scalar, T>;

}  // namespace cuactor
