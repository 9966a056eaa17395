#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include <cuactor/base/result.hpp>
#include <cuactor/device/tuning/plan_options.hpp>

namespace cuactor::detail {

/// Which candidate was fastest for each problem on one device, so that each is timed once for all
/// streams and graphs. Thread-safe.
class Timings {
 public:
  struct Choice {
    /// Not set if no candidate could be timed.
    std::optional<std::size_t> fastest{};
    /// For the log.
    std::string report{};
  };
  /// Gives a candidate's time in microseconds. One that fails is left out.
  using Timer = std::function<Result<float>(std::size_t candidate)>;

  /// `card` names the GPU and the versions of the libraries.
  Timings(const PlanOptions& options, std::string card);

  /// Says what is wrong with the file, if there is one: timings work without it.
  [[nodiscard]] Result<void> check_file() const;

  /// Calls `time` for each of the `names`, unless one of them is known to be fastest. It waits only
  /// for a thread that is timing the same problem, and fails only if the device is lost or the
  /// process is exiting.
  Result<Choice> choose(std::string_view problem, std::span<const std::string> names,
                        const Timer& time);

  /// To be held while work is being timed, so that timings do not disturb each other.
  [[nodiscard]] std::unique_lock<std::mutex> take_turn() { return std::unique_lock(turn_); }

 private:
  class Claim;

  std::optional<std::string> find(const std::string& key);
  void keep(const std::string& key, const std::string& fastest);

  std::string path_;
  std::string card_;
  /// The options that decide which candidates may run.
  std::string terms_;
  std::mutex turn_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::set<std::string> claimed_;
  std::map<std::string, std::string> fastest_;
};

}  // namespace cuactor::detail
