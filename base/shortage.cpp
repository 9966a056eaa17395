#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cuactor/base/shortage.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {
namespace {

/// Null if the error is not that of a limit.
const char* limit_behind(int number) {
  switch (number) {
    case EAGAIN:
      return "the limit on threads and processes (ulimit -u, or the cgroup's pids.max), or on the "
             "address space for their stacks (ulimit -v)";
    case EMFILE:
      return "the process's limit on open file descriptors (ulimit -n)";
    case ENFILE:
      return "the system's limit on open file descriptors (fs.file-max)";
    case ENOMEM:
    case ENOBUFS:
      return "the limit on address space (ulimit -v), on mappings (vm.max_map_count) or on memory";
    default:
      return nullptr;
  }
}

/// The error number of the first refusal, or zero.
int probe_limits() {
  const int descriptor = open("/", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return errno;
  }
  close(descriptor);
  constexpr std::size_t large_library = std::size_t{256} << 20U;
  void* mapping = mmap(nullptr, large_library, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    return errno;
  }
  munmap(mapping, large_library);
  return catch_refused_thread([] { std::thread([] {}).join(); }) ? 0 : EAGAIN;
}

}  // namespace

Error blame_shortage(Error error) {
  if (error.code == ErrorCode::resource_exhausted) {
    return error;
  }
  const int number = probe_limits();
  return limit_behind(number) == nullptr ? error : system_failure(error.message, number);
}

Error system_failure(std::string_view what, int number) {
  const std::string reason = std::generic_category().message(number);
  if (const char* limit = limit_behind(number)) {
    return failure(ErrorCode::resource_exhausted, "{}: {}; check {}", what, reason, limit);
  }
  return failure(ErrorCode::device_error, "{}: {}", what, reason);
}

}  // namespace cuactor::detail
