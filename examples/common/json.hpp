#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace examples {

/// A JSON value that knows its file and its place in it. Asking for what is not there throws an
/// `InputError` that names both.
class Json {
 public:
  /// A document, which must be an object. `name` is for messages.
  static Json parse(std::string_view text, const std::string& name);
  static Json read(const std::filesystem::path& path);

  /// The name that messages start with.
  [[nodiscard]] const std::string& file() const { return name_; }

  /// An object's member, unless it is absent or null.
  [[nodiscard]] std::optional<Json> find(const std::string& key) const;
  [[nodiscard]] Json at(const std::string& key) const;
  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] std::vector<Json> elements() const;

  [[nodiscard]] bool is_number() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] double between(double least, double most) const;
  [[nodiscard]] std::int64_t integer(std::int64_t least, std::int64_t most) const;
  /// The side of a square, written as 224, [224, 224] or {"height": 224, "width": 224}.
  [[nodiscard]] std::int64_t square_side(std::int64_t most) const;
  [[nodiscard]] std::string text() const;
  /// An object's Boolean member.
  [[nodiscard]] bool flag(const std::string& key, bool if_absent) const;

  /// Throws "file: place is value, but must be `wanted`".
  [[noreturn]] void reject(std::string_view wanted) const;

 private:
  Json(std::shared_ptr<const nlohmann::json> value, std::string name, std::string place);

  [[nodiscard]] const nlohmann::json& object() const;
  [[nodiscard]] std::string place_of(const std::string& key) const;

  std::shared_ptr<const nlohmann::json> value_;
  std::string name_;
  std::string place_;
};

}  // namespace examples
