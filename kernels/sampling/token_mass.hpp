#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <numbers>

#include <cuactor/kernels/common/element.hpp>

namespace cuactor::detail {

/// A token's mass is its probability before normalization, exp((logit - highest) / temperature), in
/// fixed point. Integers add up to the same sum in any order, so the way that threads share a row
/// cannot change its token.
class TokenMass {
 public:
  /// The temperature is above zero, and the vocabulary below 2³¹.
  CUACTOR_HOST_DEVICE TokenMass(float highest, float temperature, std::uint32_t vocabulary)
      : highest_(highest),
        scale_(static_cast<float>(std::fmin(std::numbers::log2e / temperature, double{FLT_MAX}))) {
    // As many bits as leave the whole row's sum below 2⁶².
    while ((std::uint64_t{vocabulary} << (spare_bits_ + 1)) >> 32U == 0 && spare_bits_ < 31) {
      ++spare_bits_;
    }
  }

  /// The libraries' `exp` rounds differently on the host and on a GPU. These steps round alike.
  [[nodiscard]] CUACTOR_HOST_DEVICE std::uint64_t operator()(float logit) const {
    const float halvings = std::fmin((highest_ - logit) * scale_, 63.0F);
    const float whole = std::rint(halvings);
    const float rest = whole - halvings;
    // The Taylor series of 2^rest, for a rest within ±0.5.
    float power = 1.5403530e-4F;
    power = std::fma(power, rest, 1.3333558e-3F);
    power = std::fma(power, rest, 9.6181291e-3F);
    power = std::fma(power, rest, 5.5504109e-2F);
    power = std::fma(power, rest, 2.4022651e-1F);
    power = std::fma(power, rest, 6.9314718e-1F);
    power = std::fma(power, rest, 1.0F);
    const std::uint64_t digits = static_cast<std::uint32_t>(power * 0x1p30F);
    return (digits << spare_bits_) >> (static_cast<std::uint32_t>(whole) % 64);
  }

 private:
  float highest_;
  float scale_;
  std::uint32_t spare_bits_ = 0;
};

}  // namespace cuactor::detail
