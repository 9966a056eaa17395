#include <cerrno>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/models/files/mapped_file.hpp>

namespace cuactor::detail {
namespace {

/// For a system call on a file: the file is to blame, unless a limit is.
Error file_failure(std::string_view what) {
  Error error = system_failure(what);
  if (error.code != ErrorCode::resource_exhausted) {
    error.code = ErrorCode::invalid_argument;
  }
  return error;
}

}  // namespace

Result<std::shared_ptr<const MappedFile>> MappedFile::open(const std::filesystem::path& path) {
  std::string name = path.string();
  // Without O_NONBLOCK, a named pipe would wait for a writer.
  const int number = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  if (number < 0) {
    return file_failure(name);
  }
  Result<Descriptor> descriptor = Descriptor::adopt(number, name);
  CUACTOR_TRY(descriptor);
  struct stat status{};
  if (fstat(descriptor->get(), &status) != 0) {
    return file_failure(name);
  }
  if (!S_ISREG(status.st_mode)) {
    return invalid("{}: is {}", name, S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  void* address =
      size == 0 ? nullptr : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor->get(), 0);
  if (address == MAP_FAILED) {
    return file_failure(name);
  }
  return std::make_shared<const MappedFile>(std::move(name), std::move(*descriptor), status,
                                            address);
}

MappedFile::MappedFile(std::string name, Descriptor descriptor, const struct stat& status,
                       void* address)
    : name_(std::move(name)),
      descriptor_(std::move(descriptor)),
      opened_(status),
      address_(address) {}

MappedFile::~MappedFile() {
  // Closing a deleted file frees its blocks, which can take a second. A stream cannot wait for
  // that.
  std::shared_ptr<void> mapping(address_, [size = bytes().size()](void* address) {
    if (address != nullptr) {
      munmap(address, size);
    }
  });
  if (thread_role == ThreadRole::stream_actor) {
    ThreadPool::for_files().try_post(
        [mapping = std::move(mapping), file = std::move(descriptor_)] {});
  }
}

std::span<const std::byte> MappedFile::bytes() const {
  return {static_cast<const std::byte*>(address_), static_cast<std::size_t>(opened_.st_size)};
}

Result<void> MappedFile::read(std::size_t offset, std::span<std::byte> piece) const {
  while (!piece.empty()) {
    const ssize_t count =
        pread(descriptor_.get(), piece.data(), piece.size(), static_cast<off_t>(offset));
    if (count > 0) {
      offset += static_cast<std::size_t>(count);
      piece = piece.subspan(static_cast<std::size_t>(count));
    } else if (count == 0) {
      return invalid("{}: was cut off after it was opened: it had {} bytes", name_,
                     opened_.st_size);
    } else if (errno != EINTR) {
      return file_failure(name_);
    }
  }
  // Afterwards, since a write sets the time before it changes a byte.
  return check_unchanged();
}

// Not by st_ctim, which also moves when the file is renamed or deleted.
Result<void> MappedFile::check_unchanged() const {
  struct stat now{};
  if (fstat(descriptor_.get(), &now) != 0) {
    return file_failure(name_);
  }
  if (now.st_size != opened_.st_size || now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
      now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
    return invalid(
        "{}: was changed in place after it was opened; load it again, and in future write a new "
        "file and rename that",
        name_);
  }
  return {};
}

}  // namespace cuactor::detail
