#include <algorithm>
#include <cmath>
#include <utility>

#include <cuactor/base/printable.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/serving/rest/json_cursor.hpp>
#include <cuactor/serving/rest/json_document.hpp>

namespace cuactor::detail::serving {
namespace {

using nlohmann::json;

constexpr const char* trailing_bytes_fault =
    "bytes follow its end (before binary tensors, Inference-Header-Content-Length must be the "
    "length of the JSON)";

/// Builds the tree from the parser's events, and stops the parser at the first fault.
class JsonTreeBuilder final : public json::json_sax_t {
 public:
  JsonTreeBuilder(JsonCursor& cursor, JsonDocument& document)
      : cursor_(cursor), document_(document) {}

  /// Why it stopped the parser.
  [[nodiscard]] const std::string& fault() const { return fault_; }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(json::object()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    if (open_.back()->contains(name)) {
      return stop(fmt::format("the key \"{}\" comes twice", printable(name)));
    }
    if (open_.size() == 1) {
      is_in_inputs_ = name == "inputs";
    }
    key_ = name;
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (!is_in_inputs_ || open_.size() != 3 || !open_.back()->is_object() || key_ != "data") {
      return open(json::array());
    }
    const std::optional<std::string_view> array = cursor_.skip_array();
    if (!array) {
      return stop("data has a [ that is not closed, or holds an object");
    }
    // No JSON text gives a binary value, so one can stand for the array.
    document_.arrays.push_back(*array);
    return open(json::binary({}, document_.arrays.size() - 1));
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const json::exception& error) override {
    if (values_ > 0 && open_.empty()) {
      return stop(trailing_bytes_fault);
    }
    // Its message starts with a code, and with a position that leaves out what was skipped.
    std::string_view reason = error.what();
    const std::size_t syntax = reason.find("syntax error");
    reason.remove_prefix(syntax != std::string_view::npos ? syntax : reason.find(' ') + 1);
    return stop(printable(reason.substr(0, reason.find("; last read"))));
  }

 private:
  bool stop(const std::string& reason) {
    fault_ = reason;
    if (is_in_inputs_ && open_.size() >= 3) {
      const json* name = json_member(*open_[2], "name");
      if (name != nullptr && name->is_string()) {
        fault_ = fmt::format("the tensor {}: {}", printable(name->get<std::string>()), reason);
      }
    }
    return false;
  }

  bool add(json value) {
    if (++values_ > most_request_json_values) {
      return stop(
          fmt::format("it has more than {} values beside its data", most_request_json_values));
    }
    if (open_.empty()) {
      newest_ = &document_.root;
    } else {
      json& parent = *open_.back();
      newest_ = parent.is_object() ? &parent[key_] : &parent.emplace_back();
    }
    *newest_ = std::move(value);
    return true;
  }

  bool open(json container) {
    if (open_.size() == most_request_json_depth) {
      return stop(fmt::format("it is nested deeper than {} levels", most_request_json_depth));
    }
    if (!add(std::move(container))) {
      return false;
    }
    open_.push_back(newest_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  JsonCursor& cursor_;
  JsonDocument& document_;
  /// The objects and arrays that have not ended yet, from the root on.
  std::vector<json*> open_;
  json* newest_ = nullptr;
  std::string key_;
  bool is_in_inputs_ = false;
  std::size_t values_ = 0;
  std::string fault_;
};

}  // namespace

std::optional<std::string_view> JsonDocument::text_of(const json& value) const {
  return value.is_binary() ? std::optional(arrays.at(value.get_binary().subtype())) : std::nullopt;
}

Result<JsonDocument> parse_json_document(std::string_view text) {
  if (text.empty()) {
    return invalid("the request has no body, but needs a JSON object");
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return invalid("the request's JSON is in UTF-16, but must be in UTF-8");
  }
  JsonDocument document{json()};
  JsonCursor cursor(text, most_request_json_bytes);
  JsonTreeBuilder builder(cursor, document);
  const bool is_parsed = json::sax_parse(cursor.begin(), JsonCursor::end(), &builder);
  if (cursor.is_over_limit()) {
    return invalid("the request's JSON has more than {} bytes beside its data",
                   most_request_json_bytes);
  }
  // The parser takes a zero byte for the end of the text.
  if (!is_parsed || cursor.consumed().ends_with('\0')) {
    const std::string_view read = cursor.consumed();
    return invalid("the request's JSON, at line {}, column {}: {}",
                   std::ranges::count(read, '\n') + 1, read.size() - (read.rfind('\n') + 1),
                   is_parsed ? trailing_bytes_fault : builder.fault());
  }
  if (!document.root.is_object()) {
    return wrong_json("the request", document.root, "an object");
  }
  return document;
}

const json* json_member(const json& object, std::string_view key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

std::optional<std::int64_t> json_count(const json& value) {
  if (value.is_number_unsigned()) {
    const auto count = value.get<std::uint64_t>();
    return std::in_range<std::int64_t>(count) ? std::optional<std::int64_t>(count) : std::nullopt;
  }
  const double real = value.is_number() ? value.get<double>() : -1;
  if (real < 0 || real >= 0x1p63 || std::floor(real) != real) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(real);
}

Error wrong_json(std::string_view what, const json& value, std::string_view wanted) {
  const std::string found =
      value.is_structured() ? fmt::format("an {}", value.type_name()) : printable(value.dump());
  return invalid("{} is {}, but must be {}", what, found, wanted);
}

Result<void> read_json_flag(const json& object, std::string_view key, bool& flag) {
  if (const json* value = json_member(object, key)) {
    if (!value->is_boolean()) {
      return wrong_json(key, *value, "true or false");
    }
    flag = value->get<bool>();
  }
  return {};
}

Result<const json*> json_parameters(const json& object) {
  static const json none = json::object();
  const json* parameters = json_member(object, "parameters");
  if (parameters != nullptr && !parameters->is_object()) {
    return wrong_json("parameters", *parameters, "an object");
  }
  return parameters != nullptr ? parameters : &none;
}

std::string json_string(std::string_view text) {
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace cuactor::detail::serving
