#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <string>

#include <cuactor/serving/rest/json_elements.hpp>

#include "support/catch.hpp"

namespace cuactor::test::json_elements_tests {

using namespace detail::serving;

template <class T>
std::string written(T value) {
  std::string text;
  append_json_element(text, value);
  return text;
}

/// The token as it is written again, or "refused".
template <class T>
std::string reread(std::string_view token) {
  const std::optional<T> value = parse_json_element<T>(token);
  return value ? written(*value) : "refused";
}

TEST_CASE("a JSON integer is exact in any spelling, or refused") {
  using I64 = std::int64_t;
  CHECK(reread<I64>("9223372036854775807") == "9223372036854775807");
  CHECK(reread<I64>("-9223372036854775808") == "-9223372036854775808");
  CHECK(reread<I64>("9007199254740993.0") == "9007199254740993");
  CHECK(reread<I64>("1e3") == "1000");
  CHECK(reread<I64>("-1.25E+2") == "-125");
  CHECK(reread<I64>("1200e-2") == "12");
  CHECK(reread<I64>("0.001e3") == "1");
  CHECK(reread<I64>("-0.0e99999999999999999999999") == "0");
  for (const char* token :
       {"9223372036854775808", "-9223372036854775809", "18446744073709551617", "1e19", "1.5",
        "1e-1", "1.00000000000000000001", "1e99999999999999999999", "NaN", "true", "\"1\""}) {
    CAPTURE(token);
    CHECK(reread<I64>(token) == "refused");
  }
}

TEMPLATE_TEST_CASE("a JSON integer must be within its datatype's range", "", std::int8_t,
                   std::uint8_t, std::int32_t, std::uint32_t) {
  const std::int64_t least{std::numeric_limits<TestType>::min()};
  const std::int64_t most{std::numeric_limits<TestType>::max()};
  CHECK(reread<TestType>(std::to_string(least)) == std::to_string(least));
  CHECK(reread<TestType>(std::to_string(most)) == std::to_string(most));
  CHECK(reread<TestType>(std::to_string(least - 1)) == "refused");
  CHECK(reread<TestType>(std::to_string(most + 1)) == "refused");
}

TEST_CASE("what JSON's grammar does not call a number is none") {
  for (const char* token : {"", "-", "+1", "01", "1.", ".5", "1e", "1e+", "1e+-1", "0x10", "1_0",
                            "nan", "inf", "null", "--1", "-NaN", "\"NaN", "1.2.3"}) {
    CAPTURE(token);
    CHECK(reread<double>(token) == "refused");
    CHECK(reread<std::int64_t>(token) == "refused");
  }
}

TEST_CASE("a JSON boolean is true, false, 0 or 1") {
  CHECK(reread<Boolean>("true") == "true");
  CHECK(reread<Boolean>("false") == "false");
  CHECK(reread<Boolean>("1") == "true");
  CHECK(reread<Boolean>("0") == "false");
  CHECK(reread<Boolean>("2") == "refused");
  CHECK(reread<Boolean>("True") == "refused");
}

TEST_CASE("a JSON real may round to zero, but never to infinity") {
  CHECK(reread<float>("3.4028235e38") == "3.4028235e+38");
  CHECK(reread<float>("3.5e38") == "refused");
  CHECK(reread<float>("1e-60") == "0.0");
  CHECK(reread<double>("-1e-400") == "-0.0");
  CHECK(reread<double>("0.0001e-400") == "0.0");
  CHECK(reread<double>("5e-324") == "5e-324");
  CHECK(reread<double>("1e400") == "refused");
  CHECK(reread<double>("0.0001e400") == "refused");
  CHECK(reread<Half>("65519.9999999") == "65504.0");
  CHECK(reread<Half>("65520") == "refused");
  CHECK(reread<BFloat16>("3.4e38") == "refused");
  // Just above a tie, which it would become as a float.
  CHECK(reread<Half>("2049.00000001") == "2050.0");
  CHECK(reread<Half>("2049") == "2048.0");
}

TEST_CASE("NaN and the infinities are read bare or in quotes, and written in quotes") {
  for (const std::string word : {"NaN", "Infinity", "-Infinity"}) {
    const std::string quoted = '"' + word + '"';
    CHECK(reread<float>(word) == quoted);
    CHECK(reread<double>(quoted) == quoted);
    CHECK(reread<Half>(quoted) == quoted);
  }
}

TEST_CASE("a real is written in its fewest digits, and reads back to the same bits") {
  CHECK(written(0.1F) == "0.1");
  CHECK(written(0.1) == "0.1");
  CHECK(written(-2.0F) == "-2.0");
  std::mt19937_64 random(1);
  std::size_t changed = 0;
  const auto try_bits = [&]<class T, class Bits>(T value, Bits bits) {
    const T back = parse_json_element<T>(written(value)).value();
    changed += !std::isnan(static_cast<double>(value)) && std::bit_cast<Bits>(back) != bits ? 1 : 0;
  };
  for (std::uint32_t step = 0; step < 65536; step += 3) {
    const auto narrow = static_cast<std::uint16_t>(step);
    const std::uint64_t wide = random();
    const auto single = static_cast<std::uint32_t>(wide);
    try_bits(Half::from_bits(narrow), narrow);
    try_bits(BFloat16::from_bits(narrow), narrow);
    try_bits(std::bit_cast<float>(single), single);
    try_bits(std::bit_cast<double>(wide), wide);
  }
  CHECK(changed == 0);
}

}  // namespace cuactor::test::json_elements_tests
