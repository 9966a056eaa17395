#pragma once

// One element of a tensor, from and to its JSON text.

#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <cuactor/base/dtype.hpp>

namespace cuactor::detail::serving {

/// The exact value of a JSON number, such as 1000, 1000.0 or 1e3, if it is whole and fits.
std::optional<std::int64_t> parse_json_integer(std::string_view token);

/// The nearest double to a JSON number, unless it is too large for one. It also takes NaN, Infinity
/// and -Infinity, bare as Python writes them or in quotes as `append_json_element` does.
std::optional<double> parse_json_real(std::string_view token);

/// `value` as a `T`. Nothing if a finite one would become infinite.
template <Floating T>
std::optional<T> round_json_real(double value) {
  if constexpr (std::same_as<T, double>) {
    return value;
  } else {
    auto single = static_cast<float>(value);
    if (sizeof(T) < sizeof(float) && std::isfinite(single) && single != value) {
      // Rounding twice can break a tie the wrong way, unless the first rounding is to an odd float.
      const std::uint32_t toward_zero =
          std::bit_cast<std::uint32_t>(single) - (std::abs(single) > std::abs(value) ? 1U : 0U);
      single = std::bit_cast<float>(toward_zero | 1U);
    }
    const T rounded(single);
    const bool overflows = std::isfinite(value) && std::isinf(static_cast<float>(rounded));
    return overflows ? std::nullopt : std::optional(rounded);
  }
}

/// Nothing if the token is no value of `T`.
template <Element T>
std::optional<T> parse_json_element(std::string_view token) {
  if constexpr (Floating<T>) {
    const std::optional<double> value = parse_json_real(token);
    return value ? round_json_real<T>(*value) : std::nullopt;
  } else if constexpr (Integer<T>) {
    const std::optional<std::int64_t> value = parse_json_integer(token);
    return value && std::in_range<T>(*value) ? std::optional(static_cast<T>(*value)) : std::nullopt;
  } else {
    if (token == "true" || token == "false") {
      return Boolean(token == "true");
    }
    const std::int64_t value = parse_json_integer(token).value_or(-1);
    return value == 0 || value == 1 ? std::optional(Boolean(value == 1)) : std::nullopt;
  }
}

/// These write the fewest digits that give `value` back. JSON has no number for NaN or an infinity,
/// so those become strings, as in protobuf's JSON.
void append_json_real(std::string& text, float value);
void append_json_real(std::string& text, double value);
void append_json_integer(std::string& text, std::int64_t value);

template <Element T>
void append_json_element(std::string& text, T value) {
  if constexpr (std::same_as<T, double>) {
    append_json_real(text, value);
  } else if constexpr (Floating<T>) {
    append_json_real(text, static_cast<float>(value));
  } else if constexpr (Integer<T>) {
    append_json_integer(text, value);
  } else {
    text += value ? "true" : "false";
  }
}

}  // namespace cuactor::detail::serving
