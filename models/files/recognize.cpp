#include <array>
#include <cstddef>

#include <fmt/format.h>

#include <cuactor/base/printable.hpp>
#include <cuactor/models/files/recognize.hpp>

namespace cuactor {

std::string_view recognize_file(std::string_view start) {
  using std::string_view_literals::operator""sv;
  struct Signature {
    std::size_t offset;
    std::string_view bytes;
    std::string_view kind;
  };
  static constexpr std::array<Signature, 23> signatures{{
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
      {0, "\x80\x02\x8A", "a pickle (such as a PyTorch checkpoint)"},
      {0, "\x80\x02}", "a pickle"},
      {0, "\x80\x04\x95", "a pickle"},
      {0, "\x80\x05\x95", "a pickle"},
      {0, "GGUF", "a GGUF model"},
      {0, "\x89HDF", "an HDF5 file (such as a Keras model)"},
      {0, "\x93NUMPY", "a NumPy array"},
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

std::string describe_wrong_file(std::string_view start, std::string_view expected) {
  if (start.empty()) {
    return "is empty";
  }
  const std::string_view kind = recognize_file(start);
  return kind.empty() ? fmt::format("is not {}", expected)
                      : fmt::format("is {}, not {}", kind, expected);
}

std::string printable_name(std::string_view name) {
  std::string line;
  for (const char letter : detail::printable(name)) {
    if (letter == '\n' || letter == '\t') {
      line += letter == '\n' ? "\\x0a" : "\\x09";
    } else {
      line += letter;
    }
  }
  return line;
}

}  // namespace cuactor
