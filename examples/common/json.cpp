#include <cmath>
#include <cstddef>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/file.hpp"
#include "common/json.hpp"

namespace examples {
namespace {

constexpr std::size_t max_json_bytes = std::size_t{64} << 20U;

std::string shortened(std::string text, std::size_t length) {
  return text.size() <= length ? std::move(text) : text.substr(0, length) + "...";
}

std::string describe(const nlohmann::json& value) {
  if (value.is_structured()) {
    return fmt::format("an {} of size {}", value.type_name(), value.size());
  }
  return shortened(value.dump(-1, ' ', true), 60);
}

/// The library's message, without its "[json.exception.parse_error.101] " and the quoted input.
std::string cause_of(const nlohmann::json::exception& error) {
  std::string_view text = error.what();
  text.remove_prefix(text.find(' ') + 1);
  return shortened(std::string(text.substr(0, text.find("; last read"))), 200);
}

}  // namespace

Json::Json(std::shared_ptr<const nlohmann::json> value, std::string name, std::string place)
    : value_(std::move(value)), name_(std::move(name)), place_(std::move(place)) {}

Json Json::parse(std::string_view text, const std::string& name) {
  if (!cuactor::recognize_file(text).empty()) {
    throw InputError(name, cuactor::describe_wrong_file(text, "JSON in UTF-8"));
  }
  try {
    Json document(std::make_shared<nlohmann::json>(nlohmann::json::parse(text)), name, {});
    static_cast<void>(document.object());
    return document;
  } catch (const nlohmann::json::exception& error) {
    throw InputError(name, "is not valid JSON: " + cause_of(error));
  }
}

Json Json::read(const std::filesystem::path& path) {
  return parse(read_file(path, max_json_bytes), path.string());
}

std::optional<Json> Json::find(const std::string& key) const {
  const auto member = object().find(key);
  if (member == value_->end() || member->is_null()) {
    return std::nullopt;
  }
  return Json({value_, &*member}, name_, place_of(key));
}

Json Json::at(const std::string& key) const {
  std::optional<Json> member = find(key);
  if (!member) {
    throw InputError(name_, place_of(key) + " is missing");
  }
  return std::move(*member);
}

std::vector<std::string> Json::keys() const {
  std::vector<std::string> keys;
  for (const auto& member : object().items()) {
    keys.push_back(member.key());
  }
  return keys;
}

std::vector<Json> Json::elements() const {
  if (!value_->is_array()) {
    reject("an array");
  }
  std::vector<Json> elements;
  for (const nlohmann::json& element : *value_) {
    elements.push_back({{value_, &element}, name_, fmt::format("{}[{}]", place_, elements.size())});
  }
  return elements;
}

bool Json::is_number() const {
  return value_->is_number();
}

double Json::number() const {
  if (!is_number()) {
    reject("a number");
  }
  return value_->get<double>();
}

double Json::between(double least, double most) const {
  const double value = number();
  if (value < least || value > most) {
    reject(fmt::format("from {} to {}", least, most));
  }
  return value;
}

std::int64_t Json::integer(std::int64_t least, std::int64_t most) const {
  // Through double, which takes 224.0 too and is exact up to 2^53.
  const double value = is_number() ? number() : std::nan("");
  if (value != std::floor(value) || value < static_cast<double>(least) ||
      value > static_cast<double>(most)) {
    reject(least == most ? std::to_string(least)
                         : fmt::format("an integer from {} to {}", least, most));
  }
  return static_cast<std::int64_t>(value);
}

std::int64_t Json::square_side(std::int64_t most) const {
  if (!value_->is_structured()) {
    return integer(1, most);
  }
  const std::vector<Json> sides =
      value_->is_array() ? elements() : std::vector{at("height"), at("width")};
  if (sides.size() != 2) {
    reject("one number, or a height and a width");
  }
  const std::int64_t height = sides[0].integer(1, most);
  if (sides[1].integer(1, most) != height) {
    sides[1].reject(fmt::format("{}, since only squares are supported", height));
  }
  return height;
}

std::string Json::text() const {
  if (!value_->is_string()) {
    reject("a string");
  }
  return value_->get<std::string>();
}

bool Json::flag(const std::string& key, bool if_absent) const {
  const std::optional<Json> member = find(key);
  if (!member) {
    return if_absent;
  }
  if (!member->value_->is_boolean()) {
    member->reject("true or false");
  }
  return member->value_->get<bool>();
}

void Json::reject(std::string_view wanted) const {
  throw InputError(name_,
                   fmt::format("{} is {}, but must be {}", place_.empty() ? "the document" : place_,
                               describe(*value_), wanted));
}

const nlohmann::json& Json::object() const {
  if (!value_->is_object()) {
    reject("an object");
  }
  return *value_;
}

std::string Json::place_of(const std::string& key) const {
  return place_.empty() ? key : fmt::format("{}.{}", place_, key);
}

}  // namespace examples
