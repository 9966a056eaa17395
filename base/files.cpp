#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include <cuactor/base/files.hpp>
#include <cuactor/base/hash.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

namespace fs = std::filesystem;

std::string checksum(std::string_view bytes) {
  return fmt::format("{:016x}", fnv1a(std::as_bytes(std::span(bytes))));
}

std::optional<std::string> read_file(const fs::path& path, std::uintmax_t most_bytes) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) {
    return std::nullopt;
  }
  // The size is that of the open file, since another may take its name at any time.
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = file.tellg();
  if (size < 0 || static_cast<std::uintmax_t>(size) > most_bytes) {
    return std::nullopt;
  }
  std::string bytes(static_cast<std::size_t>(size), '\0');
  return file.seekg(0).read(bytes.data(), size) ? std::optional(std::move(bytes)) : std::nullopt;
}

Result<void> replace_file(const fs::path& path, std::string_view bytes) {
  // Not the process ID, which containers that share the folder may have in common.
  std::random_device random;
  const fs::path draft = fmt::format("{}.{:x}{:x}.draft", path.string(), random(), random());
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (!error) {
    std::ofstream file(draft, std::ios::binary);
    file << bytes;
    file.close();
    if (file) {
      fs::rename(draft, path, error);
    } else {
      error.assign(errno == 0 ? EIO : errno, std::generic_category());
    }
  }
  if (error) {
    std::error_code ignored;
    fs::remove(draft, ignored);
    return invalid("{} cannot be written: {}", path.string(), error.message());
  }
  return {};
}

}  // namespace cuactor::detail
