#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <cuactor/base/result.hpp>

namespace cuactor {

namespace detail {
class MappedFile;
}

/// A read-only range of a mapped file or of a vector, which lasts as long as any copy or slice of
/// it. It is thread-safe and cheap to copy.
class SharedBytes {
 public:
  SharedBytes() = default;
  explicit SharedBytes(std::vector<std::byte> bytes);
  // Declared so that a move copies, and no view is left without its owner.
  SharedBytes(const SharedBytes&) = default;
  SharedBytes& operator=(const SharedBytes&) = default;
  /// A whole file. It may then be deleted, or replaced by renaming another over it.
  static Result<SharedBytes> map(const std::filesystem::path& path);

  [[nodiscard]] std::size_t size() const { return view_.size(); }
  /// The path that it was mapped from. Empty for a vector.
  [[nodiscard]] const std::string& file() const;
  /// The bytes themselves, with any alignment. As with every mapping, they show what is written to
  /// the file later, and touching them raises SIGBUS if it was cut short.
  [[nodiscard]] std::span<const std::byte> view() const { return view_; }
  /// Fills `piece` with the bytes from `offset` on. Fails if the file was changed in place.
  Result<void> read(std::size_t offset, std::span<std::byte> piece) const;
  /// Fails if the range reaches past the end.
  [[nodiscard]] Result<SharedBytes> slice(std::size_t offset, std::size_t size) const;

 private:
  std::shared_ptr<const detail::MappedFile> file_;
  std::shared_ptr<const std::vector<std::byte>> vector_;
  std::span<const std::byte> view_;
};

}  // namespace cuactor
