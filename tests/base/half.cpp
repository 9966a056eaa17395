#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include <cuactor/base/half.hpp>

#include "support/catch.hpp"

namespace cuactor::test::half_tests {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr unsigned sign_bit = 0x8000;

/// A 16-bit format, by its definition.
struct Encoding {
  unsigned fraction_bits;
  float (*widen)(unsigned bits);
  unsigned (*narrow)(float value);

  [[nodiscard]] unsigned infinity_bits() const { return 0x7FFFU >> fraction_bits << fraction_bits; }

  /// Infinity's pattern gives the power of two that it takes the place of.
  [[nodiscard]] double magnitude(unsigned bits) const {
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const auto exponent = static_cast<int>(bits >> fraction_bits);
    const unsigned one = 1U << fraction_bits;
    const unsigned significand = (bits % one) + (exponent == 0 ? 0 : one);
    return std::ldexp(significand, std::max(exponent, 1) - bias - static_cast<int>(fraction_bits));
  }
};

template <class T>
Encoding encoding(unsigned fraction_bits) {
  return {fraction_bits,
          [](unsigned bits) -> float { return T::from_bits(static_cast<std::uint16_t>(bits)); },
          [](float value) -> unsigned { return T(value).bits(); }};
}

/// The first magnitude in [begin, end) for which `holds(sign, magnitude)` fails, or `end`.
template <class Predicate>
unsigned first_failure(unsigned begin, unsigned end, const Predicate& holds) {
  while (begin < end && holds(0U, begin) && holds(sign_bit, begin)) {
    ++begin;
  }
  return begin;
}

float with_sign(unsigned sign, double magnitude) {
  return static_cast<float>(sign == 0 ? magnitude : -magnitude);
}

TEST_CASE("Every finite 16-bit pattern widens to its value and narrows back", "[half]") {
  const Encoding format = GENERATE(encoding<Half>(10), encoding<BFloat16>(7));
  CAPTURE(format.fraction_bits);
  const auto holds = [&](unsigned sign, unsigned bits) {
    const float wide = format.widen(sign | bits);
    return wide == with_sign(sign, format.magnitude(bits)) && std::signbit(wide) == (sign != 0) &&
           format.narrow(wide) == (sign | bits);
  };
  CHECK(first_failure(0, format.infinity_bits(), holds) == format.infinity_bits());
}

TEST_CASE("Narrowing rounds to nearest and ties to even, from zero up to overflow", "[half]") {
  const Encoding format = GENERATE(encoding<Half>(10), encoding<BFloat16>(7));
  CAPTURE(format.fraction_bits);
  const auto holds = [&](unsigned sign, unsigned below) {
    const float tie = with_sign(sign, (format.magnitude(below) + format.magnitude(below + 1)) / 2);
    return format.narrow(std::nextafter(tie, 0.0F)) == (sign | below) &&
           format.narrow(tie) == (sign | (below + (below % 2))) &&
           format.narrow(std::nextafter(tie, with_sign(sign, infinity))) == (sign | (below + 1));
  };
  CHECK(first_failure(0, format.infinity_bits(), holds) == format.infinity_bits());
}

TEST_CASE("Infinities and NaNs stay what they are in 16 bits", "[half]") {
  const Encoding format = GENERATE(encoding<Half>(10), encoding<BFloat16>(7));
  CAPTURE(format.fraction_bits);
  for (const unsigned sign : {0U, sign_bit}) {
    const unsigned infinite = sign | format.infinity_bits();
    CHECK(format.widen(infinite) == with_sign(sign, infinity));
    CHECK(format.narrow(with_sign(sign, infinity)) == infinite);
    CHECK(format.narrow(with_sign(sign, std::numeric_limits<float>::max())) == infinite);
    CHECK(format.narrow(with_sign(sign, std::numeric_limits<float>::denorm_min())) == sign);
  }
  const auto is_nan = [&](unsigned sign, unsigned bits) {
    return std::isnan(format.widen(sign | bits));
  };
  CHECK(first_failure(format.infinity_bits() + 1, sign_bit, is_nan) == sign_bit);
  // Cutting these short would give infinity, and rounding them up would give zero.
  for (const std::uint32_t bits : {0x7F800001U, 0xFF800001U, 0x7FFFFFFFU, 0xFFFFFFFFU}) {
    CHECK(is_nan(0, format.narrow(std::bit_cast<float>(bits))));
  }
}

}  // namespace
}  // namespace cuactor::test::half_tests
