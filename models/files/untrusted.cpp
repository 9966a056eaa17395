#include <algorithm>
#include <span>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/untrusted.hpp>

namespace cuactor::detail {

Result<std::string> read_text(const SharedBytes& bytes, std::size_t offset, std::size_t size) {
  std::string text(size, '\0');
  CUACTOR_TRY(bytes.read(offset, std::as_writable_bytes(std::span(text))));
  return text;
}

std::optional<std::filesystem::path> file_inside(const std::filesystem::path& folder,
                                                 const std::string& name) {
  if (name.empty() || printable_name(name) != name) {
    return std::nullopt;
  }
  const std::filesystem::path relative(name);
  const auto goes_up = [](const std::filesystem::path& part) { return part.native() == ".."; };
  if (relative.is_absolute() || std::any_of(relative.begin(), relative.end(), goes_up)) {
    return std::nullopt;
  }
  return folder / relative.lexically_normal();
}

}  // namespace cuactor::detail
