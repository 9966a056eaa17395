#pragma once

// Reads TOML strictly. Each mistake throws `Exception`, with the file, the line and what would do.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// toml++ asserts on some malformed texts, such as "[=]", just before it reports them as errors.
// With NDEBUG it would let the compiler assume that there are none.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

namespace cuactor::detail::serving {

class TomlTable;

/// A value, and the key that messages call it by. The document must outlive it.
class TomlValue {
 public:
  TomlValue(const toml::node& node, std::string key) : node_(&node), key_(std::move(key)) {}

  [[nodiscard]] const toml::node& node() const { return *node_; }
  [[noreturn]] void refuse(std::string_view expected) const;

  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::int64_t integer(std::int64_t least, std::int64_t most) const;
  [[nodiscard]] std::size_t count(std::int64_t least, std::int64_t most) const;
  /// Also takes an integer.
  [[nodiscard]] double real() const;
  /// An integer, or a text such as "1.5 GiB".
  [[nodiscard]] std::size_t bytes() const;
  /// The position of its text among `words`.
  [[nodiscard]] std::size_t choice(const std::vector<std::string_view>& words) const;
  [[nodiscard]] std::vector<TomlValue> elements() const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::int64_t least, std::int64_t most) const;
  /// Those of a table whose keys the user chooses.
  [[nodiscard]] std::vector<std::pair<std::string, TomlValue>> entries() const;

 private:
  friend TomlTable;

  const toml::node* node_;
  std::string key_;
};

/// A table with fixed keys. It learns them from the calls of `find`.
class TomlTable {
 public:
  explicit TomlTable(const TomlValue& value) : entries_(value.entries()) {}

  std::optional<TomlValue> find(std::string_view key);
  /// Refuses any key that `find` was not asked for.
  void refuse_other_keys() const;

 private:
  std::vector<std::pair<std::string, TomlValue>> entries_;
  std::vector<std::string_view> known_;
};

toml::table parse_toml(std::string_view text, const std::string& file);

}  // namespace cuactor::detail::serving
