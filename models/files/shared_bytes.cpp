#include <algorithm>
#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/models/files/mapped_file.hpp>
#include <cuactor/models/files/shared_bytes.hpp>

namespace cuactor {
namespace {

Result<void> check_byte_range(const SharedBytes& bytes, std::size_t offset, std::size_t size) {
  if (offset <= bytes.size() && size <= bytes.size() - offset) {
    return {};
  }
  return detail::invalid("{}: {} bytes at offset {} reach past the end, which is at {}",
                         bytes.file().empty() ? "SharedBytes" : bytes.file(), size, offset,
                         bytes.size());
}

}  // namespace

SharedBytes::SharedBytes(std::vector<std::byte> bytes)
    : vector_(std::make_shared<const std::vector<std::byte>>(std::move(bytes))), view_(*vector_) {}

Result<SharedBytes> SharedBytes::map(const std::filesystem::path& path) {
  const Result<std::shared_ptr<const detail::MappedFile>> file = detail::MappedFile::open(path);
  CUACTOR_TRY(file);
  SharedBytes bytes;
  bytes.file_ = *file;
  bytes.view_ = bytes.file_->bytes();
  return bytes;
}

const std::string& SharedBytes::file() const {
  static const std::string none;
  return file_ ? file_->name() : none;
}

Result<void> SharedBytes::read(std::size_t offset, std::span<std::byte> piece) const {
  CUACTOR_TRY(check_byte_range(*this, offset, piece.size()));
  if (file_) {
    const auto start = static_cast<std::size_t>(view_.data() - file_->bytes().data());
    return file_->read(start + offset, piece);
  }
  std::ranges::copy(view_.subspan(offset, piece.size()), piece.begin());
  return {};
}

Result<SharedBytes> SharedBytes::slice(std::size_t offset, std::size_t size) const {
  CUACTOR_TRY(check_byte_range(*this, offset, size));
  SharedBytes part = *this;
  part.view_ = view_.subspan(offset, size);
  return part;
}

}  // namespace cuactor
