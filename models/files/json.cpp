#include <algorithm>
#include <charconv>
#include <utility>

#include <nlohmann/json.hpp>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/json.hpp>
#include <cuactor/models/files/recognize.hpp>

namespace cuactor::detail {
namespace {

/// Takes the events of nlohmann's parser. Its own documents have no limits, and drop repeated keys.
class JsonBuilder {
 public:
  using Kind = JsonValue::Kind;

  bool null() { return add(Kind::null, "null"); }
  bool boolean(bool value) { return add(Kind::boolean, value ? "true" : "false"); }
  bool number_integer(std::int64_t value) { return add(Kind::number, std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) { return add(Kind::number, std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) { return add(Kind::number, text); }
  bool string(std::string& text) { return add(Kind::string, std::move(text)); }
  bool start_array(std::size_t /*size*/) { return open(Kind::array); }
  bool start_object(std::size_t /*size*/) { return open(Kind::object); }
  static bool binary(nlohmann::json::binary_t& /*never in text*/) { return false; }
  bool end_array() { return close(); }
  bool end_object() { return close(); }

  bool key(std::string& name) {
    key_ = std::move(name);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) {
    // Without its "[json.exception.parse_error.101] ", and the input that it quotes.
    std::string_view text = error.what();
    text.remove_prefix(text.find(' ') + 1);
    text = text.substr(0, text.find("; last read"));
    result = invalid("is not valid JSON: {}", text.substr(0, 200));
    return false;
  }

  Result<JsonValue> result = JsonValue{};

 private:
  bool add(Kind kind, std::string text) {
    if (++values_ > most_json_values) {
      result = invalid("has more than {} values, which is the limit", most_json_values);
      return false;
    }
    JsonValue& value = open_.empty() ? *result : open_.back()->items.emplace_back();
    value.kind = kind;
    value.key = std::exchange(key_, {});
    value.text = std::move(text);
    latest_ = &value;
    return true;
  }

  bool open(Kind kind) {
    if (open_.size() == most_json_depth) {
      result = invalid("is nested more than {} deep, which is the limit", most_json_depth);
      return false;
    }
    if (!add(kind, {})) {
      return false;
    }
    open_.push_back(latest_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::size_t values_ = 0;
  std::string key_;
  JsonValue* latest_ = nullptr;
  /// The arrays and objects that have not ended, the outermost first. Only the last one grows.
  std::vector<JsonValue*> open_;
};

std::string describe_json(const JsonValue& value) {
  switch (value.kind) {
    case JsonValue::Kind::array:
      return fmt::format("an array of size {}", value.items.size());
    case JsonValue::Kind::object:
      return fmt::format("an object of size {}", value.items.size());
    case JsonValue::Kind::string:
      return fmt::format("\"{}\"", printable_name(value.text));
    default:
      return printable_name(value.text);
  }
}

}  // namespace

const JsonValue* JsonValue::find(std::string_view name) const {
  const auto member = std::ranges::find(items, name, &JsonValue::key);
  return member == items.end() || member->kind == Kind::null ? nullptr : &*member;
}

std::optional<std::uint64_t> JsonValue::integer(std::uint64_t most) const {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  const bool is_integer = kind == Kind::number && error == std::errc{} && stop == end;
  return is_integer && value <= most ? std::optional(value) : std::nullopt;
}

Error JsonValue::rejected(std::string_view place, std::string_view wanted) const {
  return invalid("{} is {}, but must be {}", place, describe_json(*this), wanted);
}

Result<JsonValue> parse_json_object(std::string_view text) {
  if (text.empty() || !recognize_file(text).empty()) {
    return invalid("{}", describe_wrong_file(text, "JSON in UTF-8"));
  }
  JsonBuilder builder;
  nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder);
  if (builder.result && builder.result->kind != JsonValue::Kind::object) {
    return builder.result->rejected("the document", "an object");
  }
  return std::move(builder.result);
}

}  // namespace cuactor::detail
