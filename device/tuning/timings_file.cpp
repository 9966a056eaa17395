// The format line, a line with the checksum of the rest, and a line for each timing, with tabs
// between its members.

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <sstream>
#include <thread>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cuactor/base/files.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/tuning/timings_file.hpp>

namespace cuactor::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view timings_format_line = "cuactor timings 1\n";
constexpr std::size_t most_timings = 1 << 15;
constexpr std::uintmax_t largest_file = std::uintmax_t{64} << 20U;

/// Keeps other writers in a folder waiting. Where that fails, a timing may be lost but never torn.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder)
      : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    constexpr int most_waits = 2000;
    for (int wait = 0;
         wait < most_waits && flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         ++wait) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (descriptor_ >= 0) {
      flock(descriptor_, LOCK_UN);  // A child that was forked meanwhile shares the lock.
      close(descriptor_);
    }
  }

 private:
  int descriptor_;
};

/// What follows the format line, less what editors and version control add. Fails for a file that
/// must not be replaced.
Result<std::string> read_body(const std::string& path) {
  std::error_code error;
  if (fs::status(path, error).type() == fs::file_type::not_found) {
    return std::string();
  }
  std::optional<std::string> bytes = read_file(path, largest_file);
  if (!bytes) {
    return invalid("{} cannot be read", path);
  }
  std::erase(*bytes, '\r');
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string_view text = *bytes;
  text.remove_prefix(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  if (!timings_format_line.starts_with(text.substr(0, timings_format_line.size()))) {
    return invalid("{} does not start with \"{}\", and is left as it is", path,
                   timings_format_line.substr(0, timings_format_line.size() - 1));
  }
  // A file that ends within its first two lines is damaged, unless it is empty.
  return std::string(
      text.size() > timings_format_line.size() ? text.substr(timings_format_line.size()) : text);
}

std::string lines_of(const std::vector<SavedTiming>& timings) {
  std::string lines;
  for (const auto& [card, problem, fastest] : timings) {
    lines += fmt::format("{}\t{}\t{}\n", card, problem, fastest);
  }
  return lines;
}

std::optional<std::vector<SavedTiming>> parse(const std::string& body) {
  std::istringstream lines(body);
  std::string sum;
  std::getline(lines, sum);
  std::vector<SavedTiming> timings;
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty()) {
      std::istringstream members(line);
      SavedTiming& timing = timings.emplace_back();
      std::getline(members, timing.card, '\t');
      std::getline(members, timing.problem, '\t');
      std::getline(members, timing.fastest);
    }
  }
  return body.empty() || sum == checksum(lines_of(timings)) ? std::optional(timings) : std::nullopt;
}

}  // namespace

Result<std::vector<SavedTiming>> read_timings(const std::string& path) {
  const Result<std::string> body = read_body(path);
  CUACTOR_TRY(body);
  std::optional<std::vector<SavedTiming>> timings = parse(*body);
  if (!timings) {
    return invalid("{} is damaged", path);
  }
  return std::move(*timings);
}

Result<void> save_timing(const std::string& path, const SavedTiming& timing) {
  std::error_code error;
  // Through a link, so that the link stays one.
  const fs::path file = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) {
    return invalid("{} cannot be written: {}", path, error.message());
  }
  fs::create_directories(file.parent_path(), error);
  const FolderLock lock(file.parent_path());
  const Result<std::string> body = read_body(file);
  CUACTOR_TRY(body);
  std::vector<SavedTiming> timings = parse(*body).value_or(std::vector<SavedTiming>{});
  std::erase_if(timings, [&](const SavedTiming& old) {
    return old.card == timing.card && old.problem == timing.problem;
  });
  if (timings.size() >= most_timings) {
    timings.erase(timings.begin());
  }
  timings.push_back(timing);
  const std::string lines = lines_of(timings);
  return replace_file(file, fmt::format("{}{}\n{}", timings_format_line, checksum(lines), lines));
}

}  // namespace cuactor::detail
