#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include <unistd.h>

#include <cuactor/base/files.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/tuning/timings.hpp>
#include <cuactor/device/tuning/timings_file.hpp>

namespace cuactor::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_remembered = 1 << 16;
constexpr std::size_t most_reported = 5;

/// Each time with its candidate, fastest first.
using Times = std::vector<std::pair<float, std::size_t>>;

std::string report_of(const Times& times, std::span<const std::string> names) {
  std::string report = fmt::format("timed {}:", times.size());
  for (const auto& [time, index] : std::span(times).first(std::min(times.size(), most_reported))) {
    report += fmt::format(" {} ({:.1f} us)", names[index], time);
  }
  return report;
}

bool can_be_replaced(const fs::path& file) {
  std::error_code error;
  fs::path folder = fs::weakly_canonical(file, error).parent_path();
  while (folder.has_relative_path() && !fs::exists(folder, error)) {
    folder = folder.parent_path();
  }
  return fs::is_directory(folder, error) && access(folder.c_str(), W_OK) == 0;
}

}  // namespace

/// One thread's sole right to time a problem.
class Timings::Claim {
 public:
  Claim(Timings& timings, std::string key) : timings_(&timings), key_(std::move(key)) {
    std::unique_lock lock(timings.mutex_);
    timings.released_.wait(lock, [&] { return timings.claimed_.insert(key_).second; });
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() {
    const std::scoped_lock lock(timings_->mutex_);
    timings_->claimed_.erase(key_);
    timings_->released_.notify_all();
  }

 private:
  Timings* timings_;
  std::string key_;
};

Timings::Timings(const PlanOptions& options, std::string card)
    : card_(std::move(card)),
      terms_(fmt::format("{} {} {}", options.allow_tf32, options.workspace_limit,
                         fmt::join(options.barred, "\n"))) {
  if (options.time_engines && !options.deterministic && !options.timings_file.empty()) {
    std::error_code error;
    path_ = fs::absolute(options.timings_file, error);
  }
}

Result<void> Timings::check_file() const {
  if (path_.empty()) {
    return {};
  }
  const Result<std::vector<SavedTiming>> saved = read_timings(path_);
  if (!saved) {
    return invalid("plans.timings_file is ignored: {}", saved.error().message);
  }
  if (!saved->empty() && std::ranges::count(*saved, card_, &SavedTiming::card) == 0) {
    return invalid("plans.timings_file is ignored: {} holds timings for {}, but none for {}", path_,
                   saved->back().card, card_);
  }
  if (!can_be_replaced(path_)) {
    return invalid("plans.timings_file gets no new timings: the folder of {} cannot be written",
                   path_);
  }
  return {};
}

std::optional<std::string> Timings::find(const std::string& key) {
  if (const std::scoped_lock lock(mutex_); fastest_.contains(key)) {
    return fastest_.at(key);
  }
  // Read at every miss, since another process may have timed it by now.
  if (const auto saved = path_.empty() ? std::vector<SavedTiming>{} : read_timings(path_)) {
    for (const SavedTiming& timing : *saved) {
      if (timing.card == card_ && timing.problem == key) {
        keep(key, timing.fastest);
        return timing.fastest;
      }
    }
  }
  return std::nullopt;
}

void Timings::keep(const std::string& key, const std::string& fastest) {
  const std::scoped_lock lock(mutex_);
  if (fastest_.size() >= most_remembered) {
    fastest_.clear();
  }
  fastest_[key] = fastest;
}

Result<Timings::Choice> Timings::choose(std::string_view problem,
                                        std::span<const std::string> names, const Timer& time) {
  // Two problems with one checksum cost only speed, since the choice is always among `names`.
  const std::string key = checksum(fmt::format("{}\n{}", terms_, problem));
  const Claim claim(*this, key);
  if (const auto known = std::ranges::find(names, find(key)); known != names.end()) {
    return Choice{static_cast<std::size_t>(known - names.begin()), "timed earlier"};
  }
  Times times;
  bool complete = true;
  for (std::size_t index = 0; index < names.size() && !process_is_exiting(); ++index) {
    const Result<float> taken = time(index);
    if (taken) {
      times.emplace_back(*taken, index);
    } else if (taken.error().code == ErrorCode::device_lost) {
      return taken.error();
    } else if (taken.error().code == ErrorCode::out_of_memory) {
      complete = false;
    }
  }
  // The exit waits for this thread, and may have cut the last candidate's own search short.
  if (process_is_exiting()) {
    return refused_at_exit();
  }
  if (times.empty()) {
    return Choice{.report = "none could be timed"};
  }
  std::ranges::sort(times);
  const std::size_t fastest = times.front().second;
  if (complete) {
    keep(key, names[fastest]);
  }
  if (complete && !path_.empty()) {
    // `check_file` has warned of a file that cannot be written.
    static_cast<void>(save_timing(path_, {card_, key, names[fastest]}));
  }
  return Choice{fastest, report_of(times, names)};
}

}  // namespace cuactor::detail
