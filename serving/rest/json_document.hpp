#pragma once

// A request's JSON, without its tensors' elements.
//
// A tree of JSON values takes many times the memory of its text, and an input's `data` may come
// before the datatype that says how to read it. So the tree holds only the small remainder of the
// request, and each `data` stays text until `read_json_tensor` turns it straight into elements.
// That is why `parse_json_object`, which reads a model's files whole, does not serve here.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <cuactor/base/result.hpp>

namespace cuactor::detail::serving {

/// These three hold for all of a request's JSON but its inputs' `data`.
inline constexpr std::size_t most_request_json_bytes = std::size_t{1} << 20U;
inline constexpr std::size_t most_request_json_values = 32768;
inline constexpr std::size_t most_request_json_depth = 16;

struct JsonDocument {
  /// An object.
  nlohmann::json root;
  /// The arrays that stayed text, with their brackets. They point into what was parsed.
  std::vector<std::string_view> arrays{};

  /// The text of a value of `root`, if it stands for one of `arrays`.
  [[nodiscard]] std::optional<std::string_view> text_of(const nlohmann::json& value) const;
};

/// Fails unless `text` is one object within the limits, with no key twice. It may start with a BOM.
Result<JsonDocument> parse_json_document(std::string_view text);

/// Null if there is no such member. Some clients write `null` for that, so it counts as none too.
const nlohmann::json* json_member(const nlohmann::json& object, std::string_view key);

/// Nothing unless it is a whole number from 0 to 2^63 - 1. Python's 1e6 is one.
std::optional<std::int64_t> json_count(const nlohmann::json& value);

/// An error such as "`what` is an array, but must be `wanted`".
Error wrong_json(std::string_view what, const nlohmann::json& value, std::string_view wanted);

/// Leaves `flag` as it is if `object` has no such member.
Result<void> read_json_flag(const nlohmann::json& object, std::string_view key, bool& flag);

/// The member `parameters`, or an empty object.
Result<const nlohmann::json*> json_parameters(const nlohmann::json& object);

/// `text` in quotes. Bytes that are no UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

}  // namespace cuactor::detail::serving
