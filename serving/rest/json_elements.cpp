#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include <cuactor/serving/rest/json_elements.hpp>

namespace cuactor::detail::serving {
namespace {

/// A JSON number in its parts: whole.fraction times ten to the exponent.
struct DecimalNumber {
  bool is_negative = false;
  std::string_view whole{};
  std::string_view fraction{};
  std::int64_t exponent = 0;
};

bool take_byte(std::string_view& text, char byte) {
  const bool is_there = !text.empty() && text.front() == byte;
  text.remove_prefix(is_there ? 1 : 0);
  return is_there;
}

/// Moves the digits at the front of `text` to `digits`. False if there is none.
bool take_digits(std::string_view& text, std::string_view& digits) {
  std::size_t size = 0;
  while (size < text.size() && text[size] >= '0' && text[size] <= '9') {
    ++size;
  }
  digits = text.substr(0, size);
  text.remove_prefix(size);
  return size > 0;
}

std::optional<DecimalNumber> split_number(std::string_view text) {
  DecimalNumber number{.is_negative = take_byte(text, '-')};
  if (!take_digits(text, number.whole) || (number.whole.size() > 1 && number.whole[0] == '0') ||
      (take_byte(text, '.') && !take_digits(text, number.fraction))) {
    return std::nullopt;
  }
  if (take_byte(text, 'e') || take_byte(text, 'E')) {
    const std::int64_t sign = !take_byte(text, '+') && take_byte(text, '-') ? -1 : 1;
    std::string_view digits;
    if (!take_digits(text, digits)) {
      return std::nullopt;
    }
    constexpr std::int64_t beyond_any_text = std::int64_t{1} << 50U;
    for (const char digit : digits) {
      number.exponent = std::min(number.exponent * 10 + (digit - '0'), beyond_any_text);
    }
    number.exponent *= sign;
  }
  return text.empty() ? std::optional(number) : std::nullopt;
}

/// For a number that is not zero.
bool is_below_one(const DecimalNumber& number) {
  if (number.whole != "0") {
    return std::ssize(number.whole) + number.exponent <= 0;
  }
  return number.exponent <= static_cast<std::int64_t>(number.fraction.find_first_not_of('0'));
}

std::optional<double> parse_non_finite(std::string_view token) {
  if (token.size() > 2 && token.front() == '"' && token.back() == '"') {
    token = token.substr(1, token.size() - 2);
  }
  if (token == "NaN") {
    return std::numeric_limits<double>::quiet_NaN();
  }
  const double sign = take_byte(token, '-') ? -1 : 1;
  return token == "Infinity" ? std::optional(sign * std::numeric_limits<double>::infinity())
                             : std::nullopt;
}

/// Gives what it appended.
template <class T>
std::string_view append_digits(std::string& text, T value) {
  std::array<char, 32> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  const auto size = static_cast<std::size_t>(end - digits.data());
  text.append(digits.data(), size);
  return std::string_view(text).substr(text.size() - size);
}

template <class Real>
void append_shortest(std::string& text, Real value) {
  if (std::isnan(value)) {
    text += R"("NaN")";
  } else if (std::isinf(value)) {
    text += value < 0 ? R"("-Infinity")" : R"("Infinity")";
  } else if (std::ranges::none_of(append_digits(text, value),
                                  [](char byte) { return byte == '.' || byte == 'e'; })) {
    text += ".0";  // Or a reader would take it for an integer, and -0 would lose its sign.
  }
}

}  // namespace

std::optional<std::int64_t> parse_json_integer(std::string_view token) {
  const std::optional<DecimalNumber> number = split_number(token);
  if (!number) {
    return std::nullopt;
  }
  // Digit by digit, since a double cannot hold every 64-bit integer.
  const std::uint64_t most = (std::uint64_t{1} << 63U) - (number->is_negative ? 0 : 1);
  std::uint64_t magnitude = 0;
  std::int64_t before_point = std::ssize(number->whole) + number->exponent;
  const auto take = [&](char digit) {
    if (before_point-- <= 0) {
      return digit == '0';
    }
    const bool has_room = magnitude <= most / 10;
    magnitude = has_room ? magnitude * 10 + static_cast<std::uint64_t>(digit - '0') : most + 1;
    return magnitude <= most;
  };
  bool fits =
      std::ranges::all_of(number->whole, take) && std::ranges::all_of(number->fraction, take);
  while (fits && before_point > 0 && magnitude != 0) {
    fits = take('0');
  }
  if (!fits) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(number->is_negative ? 0 - magnitude : magnitude);
}

std::optional<double> parse_json_real(std::string_view token) {
  const std::optional<DecimalNumber> number = split_number(token);
  if (!number) {
    return parse_non_finite(token);
  }
  double value = 0;
  if (std::from_chars(token.data(), token.data() + token.size(), value).ec == std::errc()) {
    return value;
  }
  return is_below_one(*number) ? std::optional(number->is_negative ? -0.0 : 0.0) : std::nullopt;
}

void append_json_real(std::string& text, float value) {
  append_shortest(text, value);
}

void append_json_real(std::string& text, double value) {
  append_shortest(text, value);
}

void append_json_integer(std::string& text, std::int64_t value) {
  append_digits(text, value);
}

}  // namespace cuactor::detail::serving
