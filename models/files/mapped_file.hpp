#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include <sys/stat.h>

#include <cuactor/base/descriptor.hpp>

namespace cuactor::detail {

/// A regular file that is open and mapped, so its name may be deleted or given to another file.
/// Thread-safe.
class MappedFile {
 public:
  static Result<std::shared_ptr<const MappedFile>> open(const std::filesystem::path& path);

  MappedFile(std::string name, Descriptor descriptor, const struct stat& status, void* address);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::span<const std::byte> bytes() const;

  /// Copies through the descriptor. Where the mapping would raise SIGBUS or give other bytes, since
  /// the file was cut or rewritten, this gives an error.
  [[nodiscard]] Result<void> read(std::size_t offset, std::span<std::byte> piece) const;

 private:
  [[nodiscard]] Result<void> check_unchanged() const;

  std::string name_;
  Descriptor descriptor_;
  struct stat opened_;
  /// Null for an empty file.
  void* address_;
};

}  // namespace cuactor::detail
