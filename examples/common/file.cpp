#include <span>

#include <fmt/format.h>

#include "common/file.hpp"

namespace examples {

InputError::InputError(std::string_view name, std::string_view cause)
    : std::runtime_error(fmt::format("{}: {}", name, cause)) {}

std::string read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  const cuactor::SharedBytes file = input_from(cuactor::SharedBytes::map(path));
  if (file.size() == 0) {
    throw InputError(file.file(), "is empty");
  }
  if (file.size() > max_bytes) {
    throw InputError(file.file(), fmt::format("is too large: {} bytes, and the limit is {}",
                                              file.size(), max_bytes));
  }
  std::string bytes(file.size(), '\0');
  input_from(file.read(0, std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

}  // namespace examples
