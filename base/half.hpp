#pragma once

#include <bit>
#include <cstdint>

namespace cuactor {

/// An IEEE binary16 number, with the layout of CUDA's `__half`. For storage: compute in `float`.
class Half {
 public:
  Half() = default;
  /// Rounds to nearest, ties to even.
  constexpr explicit Half(float value) : bits_(narrow(std::bit_cast<std::uint32_t>(value))) {}

  constexpr operator float() const {
    const std::uint32_t sign = (bits_ & 0x8000U) << 16U;
    const std::uint32_t magnitude = bits_ & 0x7FFFU;
    std::uint32_t wide = (magnitude << 13U) + exponent_shift;
    if (magnitude >= 0x7C00U) {  // infinity or NaN
      wide |= 0x7F800000U;
    } else if (magnitude < 0x0400U) {  // subnormal: a multiple of 2^-24
      wide = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    }
    return std::bit_cast<float>(sign | wide);
  }

  static constexpr Half from_bits(std::uint16_t bits) { return std::bit_cast<Half>(bits); }
  [[nodiscard]] constexpr std::uint16_t bits() const { return bits_; }

 private:
  static constexpr std::uint32_t exponent_shift = (127U - 15U) << 23U;

  static constexpr std::uint16_t narrow(std::uint32_t wide) {
    const std::uint32_t magnitude = wide & 0x7FFFFFFFU;
    std::uint32_t bits = 0;
    if (magnitude > 0x7F800000U) {
      bits = 0x7E00U;
    } else if (magnitude >= 0x47800000U) {  // 65536 and up
      bits = 0x7C00U;
    } else if (magnitude < 0x38800000U) {
      // Floats next to 0.5 lie 2^-24 apart, so the addition rounds to a subnormal's precision.
      bits = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3F000000U;
    } else {
      bits = (magnitude - exponent_shift + 0xFFFU + ((magnitude >> 13U) & 1U)) >> 13U;
    }
    return static_cast<std::uint16_t>(((wide >> 16U) & 0x8000U) | bits);
  }

  std::uint16_t bits_;
};

/// A bfloat16 number, with the layout of CUDA's `__nv_bfloat16`. For storage: compute in `float`.
class BFloat16 {
 public:
  BFloat16() = default;
  /// Rounds to nearest, ties to even.
  constexpr explicit BFloat16(float value) : bits_(narrow(std::bit_cast<std::uint32_t>(value))) {}

  constexpr operator float() const {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits_) << 16U);
  }

  static constexpr BFloat16 from_bits(std::uint16_t bits) { return std::bit_cast<BFloat16>(bits); }
  [[nodiscard]] constexpr std::uint16_t bits() const { return bits_; }

 private:
  static constexpr std::uint16_t narrow(std::uint32_t wide) {
    if ((wide & 0x7FFFFFFFU) > 0x7F800000U) {
      return 0x7FC0U;
    }
    return static_cast<std::uint16_t>((wide + 0x7FFFU + ((wide >> 16U) & 1U)) >> 16U);
  }

  std::uint16_t bits_;
};

}  // namespace cuactor
