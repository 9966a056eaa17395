#pragma once

#include <cstddef>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <cuactor/models.hpp>

namespace examples {

/// What the examples' readers throw for bad input. It reads "name: cause".
class InputError : public std::runtime_error {
 public:
  InputError(std::string_view name, std::string_view cause);
  /// From one of cuactor's readers, whose messages read the same.
  explicit InputError(const cuactor::Error& error) : std::runtime_error(error.message) {}
};

/// The value that one of cuactor's readers gave. Throws its error as an `InputError`.
template <class T>
T input_from(cuactor::Result<T>&& result) {
  if (!result) {
    throw InputError(result.error());
  }
  return std::move(result).value();
}

/// A whole file that is not empty, of at most `max_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

}  // namespace examples
