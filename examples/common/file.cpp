#include <array>
#include <cerrno>
#include <system_error>

#include <fmt/format.h>

#include "common/file.hpp"

namespace examples {

InputError::InputError(std::string_view name, std::string_view cause)
    : std::runtime_error(fmt::format("{}: {}", name, cause)) {}

File::File(const std::filesystem::path& path) : name_(path.string()) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (error) {
    throw InputError(name_, error.message());
  }
  if (!is_regular_file(status)) {
    throw InputError(name_, is_directory(status) ? "is a folder" : "is not a regular file");
  }
  stream_.open(path, std::ios::binary | std::ios::ate);
  const std::streamoff end = stream_.tellg();
  if (end < 0) {
    throw InputError(name_, std::generic_category().message(errno));
  }
  if (end == 0) {
    throw InputError(name_, "is empty");
  }
  size_ = static_cast<std::uint64_t>(end);
}

std::string File::read(std::uint64_t offset, std::size_t count) {
  std::string bytes(count, '\0');
  stream_.seekg(static_cast<std::streamoff>(offset));
  if (!stream_.read(bytes.data(), static_cast<std::streamsize>(count))) {
    throw InputError(name_, fmt::format("cannot read {} bytes at offset {}", count, offset));
  }
  return bytes;
}

std::string read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  File file(path);
  if (file.size() > max_bytes) {
    throw InputError(file.name(), fmt::format("is too large: {} bytes, and the limit is {}",
                                              file.size(), max_bytes));
  }
  return file.read(0, file.size());
}

std::string_view recognize(std::string_view start) {
  using std::string_view_literals::operator""sv;
  struct Signature {
    std::size_t offset;
    std::string_view bytes;
    std::string_view kind;
  };
  static constexpr std::array<Signature, 16> signatures{{
      {0, "version https://git-lfs", "a Git LFS pointer (run `git lfs pull` to get the file)"},
      {0, "\x89PNG", "a PNG image"},
      {0, "\xFF\xD8\xFF", "a JPEG image"},
      {0, "GIF8", "a GIF image"},
      {8, "WEBP", "a WebP image"},
      {4, "ftyphei", "a HEIC image"},
      {4, "ftypavi", "an AVIF image"},
      {0, "II*\0"sv, "a TIFF image"},
      {0, "MM\0*"sv, "a TIFF image"},
      {0, "%PDF", "a PDF document"},
      {0, "PK\3\4", "a ZIP archive (such as a PyTorch checkpoint)"},
      {0, "\x1F\x8B\x08", "a gzip archive"},
      {0, "<!", "a web page"},
      {0, "<html", "a web page"},
      {0, "\xFF\xFE", "UTF-16 text"},
      {0, "\xFE\xFF", "UTF-16 text"},
  }};
  for (const auto& [offset, bytes, kind] : signatures) {
    if (start.size() >= offset && start.substr(offset).starts_with(bytes)) {
      return kind;
    }
  }
  return {};
}

std::string wrong_kind(std::string_view start, std::string_view expected) {
  const std::string_view kind = recognize(start);
  return kind.empty() ? fmt::format("is not {}", expected)
                      : fmt::format("is {}, not {}", kind, expected);
}

}  // namespace examples
