#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <cuactor/base/dims.hpp>
#include <cuactor/base/dtype.hpp>

namespace cuactor::bench::wide {

/// One line of rows.txt, which explains the columns. Reading a setting that is missing and has no
/// default throws.
struct Row {
  std::string name;
  std::string family;
  std::string dtype;
  std::string layout;
  std::string direction;
  std::map<std::string, std::string> settings;
  /// The model and the layer that it comes from.
  std::string source;

  [[nodiscard]] bool has(const std::string& key) const { return settings.contains(key); }
  [[nodiscard]] std::string text(const std::string& key, const char* otherwise = nullptr) const;
  [[nodiscard]] std::int64_t integer(const std::string& key, const char* otherwise = nullptr) const;
  [[nodiscard]] double number(const std::string& key, const char* otherwise = nullptr) const;
  /// Reads integers with an `x` between them.
  [[nodiscard]] Dims dims(const std::string& key, const char* otherwise = nullptr) const;
  /// The same, where a single integer stands for every spatial axis of the setting `x`.
  [[nodiscard]] Dims spatial(const std::string& key, const char* otherwise = nullptr) const;

  /// The most that our time over PyTorch's should be.
  [[nodiscard]] double target() const;
  /// Whether the outputs depend on random numbers, which differ between the two sides.
  [[nodiscard]] bool is_random() const { return has("dropout") || has("random"); }
};

std::vector<Row> read_table(const std::filesystem::path& path);

/// Cuts every integer down to 8, so that the mock can run the row.
void shrink(Row& row);

DType dtype_named(std::string_view name);

inline bool is_floating(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 || dtype == DType::f32 || dtype == DType::f64;
}

/// What a word of the table stands for.
template <class T>
T choose(std::string_view word, std::initializer_list<std::pair<std::string_view, T>> choices) {
  for (const auto& [name, value] : choices) {
    if (name == word) {
      return value;
    }
  }
  throw std::runtime_error("the word '" + std::string(word) + "' is unknown here");
}

}  // namespace cuactor::bench::wide
