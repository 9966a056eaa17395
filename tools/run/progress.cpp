#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <stop_token>

#include <fmt/format.h>
#include <unistd.h>

#include "progress.hpp"

namespace run {
namespace {

/// A terminal gets one line that counts the seconds and is erased at the end. A log gets few lines.
void show_progress(const std::stop_token& stop, const std::string& activity) {
  using std::chrono::seconds;
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  const char* erase = is_terminal ? "\r\x1b[K" : "";
  const auto start = std::chrono::steady_clock::now();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  const auto ends_within = [&](seconds time) {
    return stopped.wait_until(lock, stop, start + time, [&] { return stop.stop_requested(); });
  };
  for (seconds time(2); !ends_within(time); time += seconds(is_terminal ? 1 : 10)) {
    const std::string line = fmt::format("{}cuactor-run: {}, {} s so far{}", erase, activity,
                                         time.count(), is_terminal ? "" : "\n");
    std::fputs(line.c_str(), stderr);
  }
  std::fputs(erase, stderr);
}

}  // namespace

Progress::Progress(std::string activity) {
  std::fflush(stdout);
  thread_ = std::jthread(show_progress, std::move(activity));
}

}  // namespace run
