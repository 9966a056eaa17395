#pragma once

#include <bit>
#include <cstdint>

#include <cuactor/kernels/common/element.hpp>

namespace cuactor::detail {

/// Divides by a multiplication and a shift. Both numbers must be below 2³¹.
class Divisor {
 public:
  struct Division {
    std::uint32_t quotient;
    std::uint32_t remainder;
  };

  /// Divides by one.
  Divisor() = default;
  explicit Divisor(std::int64_t value)
      : value_(static_cast<std::uint32_t>(value)),
        shift_(static_cast<std::uint32_t>(std::bit_width(value_ - 1))),
        factor_(static_cast<std::uint32_t>(
            ((((std::uint64_t{1} << shift_) - value_) << 32U) / value_) + 1)) {}

  [[nodiscard]] CUACTOR_HOST_DEVICE std::uint32_t value() const { return value_; }

  [[nodiscard]] CUACTOR_HOST_DEVICE Division divide(std::uint32_t number) const {
    const auto high = static_cast<std::uint32_t>((std::uint64_t{number} * factor_) >> 32U);
    const std::uint32_t quotient = (high + number) >> shift_;
    return {quotient, number - (quotient * value_)};
  }

 private:
  std::uint32_t value_ = 1;
  std::uint32_t shift_ = 0;
  std::uint32_t factor_ = 1;
};

}  // namespace cuactor::detail
