#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "files/input.hpp"

namespace classify {

using Shape = std::vector<std::int64_t>;

/// A safetensors file. Opening it checks every tensor's shape and offsets against the file, and
/// reads no data yet. Throws `InputError`.
class Safetensors {
 public:
  struct Entry {
    std::string dtype{};
    Shape shape{};
    /// From the start of the file.
    std::uint64_t offset = 0;
    std::uint64_t bytes = 0;
  };

  explicit Safetensors(const std::filesystem::path& path);

  [[nodiscard]] const std::string& name() const { return file_.name(); }
  [[nodiscard]] const std::map<std::string, Entry>& entries() const { return entries_; }
  [[nodiscard]] const Entry& entry(const std::string& tensor) const;
  [[nodiscard]] const std::map<std::string, std::string>& metadata() const { return metadata_; }

  /// A tensor as it is stored.
  std::string bytes(const std::string& tensor);
  /// An F32, F16 or BF16 tensor, which must have this shape and only finite values.
  std::vector<float> floats(const std::string& tensor, const Shape& shape);

 private:
  std::string read_header();
  void check_offsets(std::uint64_t data_start) const;

  File file_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace classify
