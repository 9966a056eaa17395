#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <cuactor/base/result.hpp>

namespace cuactor::detail {

/// The limits on a document, which bound the time and memory that a hostile one takes. The first is
/// that of the safetensors format.
inline constexpr std::size_t most_json_bytes = 100'000'000;
inline constexpr std::size_t most_json_values = 4'000'000;
inline constexpr std::size_t most_json_depth = 32;

/// A JSON value. An object keeps its members in their order, also those that repeat a key.
struct JsonValue {
  enum class Kind : std::uint8_t { null, boolean, number, string, array, object };

  Kind kind = Kind::null;
  /// Set for an object's member.
  std::string key{};
  /// A string's characters, or the spelling of a number, a boolean or null.
  std::string text{};
  /// An array's elements, or an object's members.
  std::vector<JsonValue> items{};

  /// An object's member. Null if that is absent or null. It looks at each member in turn.
  [[nodiscard]] const JsonValue* find(std::string_view name) const;
  /// Nothing unless this is an integer from 0 to `most`.
  [[nodiscard]] std::optional<std::uint64_t> integer(std::uint64_t most) const;
  /// The error "`place` is 1.5, but must be `wanted`".
  [[nodiscard]] Error rejected(std::string_view place, std::string_view wanted) const;
};

/// A document in UTF-8, which must be an object. An error is to follow the name of the file.
Result<JsonValue> parse_json_object(std::string_view text);

}  // namespace cuactor::detail
