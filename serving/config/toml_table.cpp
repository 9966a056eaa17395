#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <sstream>

#include <fmt/ranges.h>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/recognize.hpp>
#include <cuactor/serving/config/toml_table.hpp>

namespace cuactor::detail::serving {
namespace {

/// toml++ frees nested tables by recursion, and each dot in a key nests one more.
constexpr std::ptrdiff_t most_dots_in_toml_line = 256;

[[noreturn]] void throw_toml_mistake(const toml::source_region& where, std::string_view what) {
  throw Exception(invalid("{}:{}: {}", where.path ? *where.path : "", where.begin.line, what));
}

std::string spell_toml(const toml::node& node) {
  if (node.is_table() || node.is_array()) {
    return node.is_table() ? "a table" : node.as_array()->empty() ? "an empty list" : "a list";
  }
  if (const auto text = node.value_exact<std::string>()) {
    return fmt::format("the text \"{}\"", printable_name(*text));
  }
  std::ostringstream out;
  node.visit([&](const auto& value) { out << value; });
  return out.str();
}

std::optional<std::size_t> parse_byte_size(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, double>, 9> units{{{"B", 1},
                                                                             {"kB", 1e3},
                                                                             {"KB", 1e3},
                                                                             {"MB", 1e6},
                                                                             {"GB", 1e9},
                                                                             {"KiB", 0x1p10},
                                                                             {"MiB", 0x1p20},
                                                                             {"GiB", 0x1p30},
                                                                             {"TiB", 0x1p40}}};
  double number = 0;
  const auto [stop, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(static_cast<std::size_t>(stop - text.data()));
  // A size that was copied from a web page can have a no-break space.
  text.remove_prefix(text.starts_with(' ') ? 1 : text.starts_with("\xc2\xa0") ? 2 : 0);
  for (const auto& [name, size] : units) {
    if (problem == std::errc() && text == name && number >= 0 && number * size < 0x1p62) {
      return static_cast<std::size_t>(std::ceil(number * size));
    }
  }
  return std::nullopt;
}

}  // namespace

void TomlValue::refuse(std::string_view expected) const {
  throw_toml_mistake(node_->source(),
                     fmt::format("{} is {}, but must be {}", key_, spell_toml(*node_), expected));
}

bool TomlValue::boolean() const {
  if (!node_->is_boolean()) {
    refuse("true or false");
  }
  return node_->as_boolean()->get();
}

std::int64_t TomlValue::integer(std::int64_t least, std::int64_t most) const {
  const auto value = node_->value_exact<std::int64_t>();
  if (!value || *value < least || *value > most) {
    refuse(most == INT64_MAX ? fmt::format("a whole number from {} on", least)
                             : fmt::format("a whole number from {} to {}", least, most));
  }
  return *value;
}

std::size_t TomlValue::count(std::int64_t least, std::int64_t most) const {
  return static_cast<std::size_t>(integer(least, most));
}

double TomlValue::real() const {
  const auto value = node_->value<double>();
  if (!node_->is_number() || !value) {
    refuse("a number that f64 can hold");
  }
  return *value;
}

std::size_t TomlValue::bytes() const {
  if (node_->is_integer()) {
    return count(0, INT64_MAX);
  }
  const auto size = parse_byte_size(node_->value_exact<std::string>().value_or(""));
  if (!size) {
    refuse(
        "a number of bytes, or a size such as \"1.5 GiB\" in B, kB, MB, GB, KiB, MiB, GiB or TiB");
  }
  return *size;
}

std::size_t TomlValue::choice(const std::vector<std::string_view>& words) const {
  const std::string text = node_->value_exact<std::string>().value_or("");
  const auto found = std::find(words.begin(), words.end(), text);
  if (found == words.end()) {
    refuse(fmt::format("one of \"{}\"", fmt::join(words, "\", \"")));
  }
  return static_cast<std::size_t>(found - words.begin());
}

std::vector<TomlValue> TomlValue::elements() const {
  if (!node_->is_array()) {
    refuse("a list");
  }
  std::vector<TomlValue> values;
  for (const toml::node& element : *node_->as_array()) {
    values.emplace_back(element, fmt::format("{}[{}]", key_, values.size()));
  }
  return values;
}

std::vector<std::int64_t> TomlValue::integers(std::int64_t least, std::int64_t most) const {
  std::vector<std::int64_t> numbers;
  for (const TomlValue& element : elements()) {
    numbers.push_back(element.integer(least, most));
  }
  return numbers;
}

std::vector<std::pair<std::string, TomlValue>> TomlValue::entries() const {
  if (!node_->is_table()) {
    refuse("a table");
  }
  std::vector<std::pair<std::string, TomlValue>> values;
  for (const auto& [key, value] : *node_->as_table()) {
    const std::string full = key_ + (key_.empty() ? "" : ".") + printable_name(key.str());
    values.emplace_back(key.str(), TomlValue(value, full));
  }
  return values;
}

std::optional<TomlValue> TomlTable::find(std::string_view key) {
  known_.push_back(key);
  for (const auto& [name, value] : entries_) {
    if (name == key) {
      return value;
    }
  }
  return std::nullopt;
}

void TomlTable::refuse_other_keys() const {
  for (const auto& [name, value] : entries_) {
    if (std::find(known_.begin(), known_.end(), name) == known_.end()) {
      throw_toml_mistake(value.node().source(),
                         fmt::format("there is no setting {}. Those that can stand there are {}",
                                     value.key_, fmt::join(known_, ", ")));
    }
  }
}

toml::table parse_toml(std::string_view text, const std::string& file) {
  std::istringstream lines{std::string(text)};
  std::size_t number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (std::ranges::count(line, '.') > most_dots_in_toml_line) {
      throw Exception(
          invalid("{}:{}: a line may have at most {} dots", file, number, most_dots_in_toml_line));
    }
  }
  try {
    return toml::parse(text, std::string_view(file));
  } catch (const toml::parse_error& error) {
    throw Exception(invalid("{}:{}: this is not TOML: {}", file, error.source().begin.line,
                            printable_name(error.description())));
  }
}

}  // namespace cuactor::detail::serving
