#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <vector>

#include <cuactor/actors/auto_graph/captured_run.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// What a stream knows of all runs with one `Run::form`.
struct RunForm {
  std::uint64_t form = 0;
  /// Whether the device needed little time for it, when it was last measured. A run's futures all
  /// settle at its end, so only such a one is replayed.
  bool is_brief = false;
  std::size_t workspace_bytes = 0;
  /// The addresses that its allocations had, in each of the runs that were in flight together.
  std::vector<std::vector<void*>> block_sets{};
  /// The latest used first.
  std::list<std::shared_ptr<CapturedRun>> graphs{};
};

/// Decides which runs are worth a graph, and bounds what is kept of them.
class RunHistory {
 public:
  /// Null the first time that a form is seen.
  RunForm* find(std::uint64_t form);
  /// Keeps it as the form's latest.
  void add(RunForm& form, std::shared_ptr<CapturedRun> graph);

  /// Requests that pass pay for captures, so that those which are never used again cost little.
  void earn(std::size_t requests);
  bool afford_capture(std::size_t requests);

  /// Measures the requests from `first` to `last`, which are launched next.
  void watch(std::uint64_t form, std::uint64_t first, std::uint64_t last);
  /// With the stream's last launched and last finished requests, whenever they have moved on.
  void note_progress(std::uint64_t launched, std::uint64_t finished);

 private:
  static constexpr std::size_t price_per_request = 64;
  static constexpr std::size_t most_credit = 4096 * price_per_request;

  struct Watch {
    std::uint64_t form;
    std::uint64_t first;
    std::uint64_t last;
    /// When it was all launched, and all before it had finished.
    std::optional<Clock::time_point> start{};
  };

  /// Forms that were seen once, by their low bits.
  std::array<std::uint64_t, 256> seen_{};
  /// The latest used first.
  std::list<RunForm> forms_;
  std::size_t credit_ = most_credit;
  std::deque<Watch> watches_;
};

}  // namespace cuactor::detail
