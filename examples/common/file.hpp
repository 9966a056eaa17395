#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace examples {

/// What the examples' readers throw for bad input. It reads "name: cause".
class InputError : public std::runtime_error {
 public:
  InputError(std::string_view name, std::string_view cause);
};

/// A file on disk that is open and not empty.
class File {
 public:
  explicit File(const std::filesystem::path& path);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  std::string read(std::uint64_t offset, std::size_t count);

 private:
  std::string name_;
  std::uint64_t size_ = 0;
  std::ifstream stream_;
};

/// A whole file of at most `max_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

/// What a file that starts with these bytes is, such as "a Git LFS pointer", or empty if unknown.
std::string_view recognize(std::string_view start);

/// The cause to report when bytes are not `expected`. It says what they are instead, if known.
std::string wrong_kind(std::string_view start, std::string_view expected);

}  // namespace examples
