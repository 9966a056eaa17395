#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include <cuactor/actors/auto_graph/run.hpp>
#include <cuactor/actors/auto_graph/run_history.hpp>

namespace cuactor::detail {

class StreamResources;

/// Automatic graphs: launches a run that the stream has seen before as one graph. Whatever goes
/// wrong before that launch, the requests are simply launched one by one.
class RunLauncher {
 public:
  /// What to do with the front of the backlog.
  struct Verdict {
    /// How many of its requests were launched.
    std::size_t launched = 0;
    /// What those need until they have finished.
    std::shared_ptr<void> held{};
    /// Whether it is a run that needs more room in the window.
    bool waits = false;
  };

  RunLauncher(StreamRecord& record, StreamResources& resources);

  /// Whether a run may start at this request.
  [[nodiscard]] bool is_due(std::uint64_t sequence) const { return sequence >= next_look_; }
  /// The first request has followed its dependencies.
  Verdict launch(const std::deque<Queued>& backlog, std::size_t room);
  void note_progress(std::uint64_t launched, std::uint64_t finished) {
    history_.note_progress(launched, finished);
  }

 private:
  struct Held {
    CapturedRun::Plans plans{};
    std::shared_ptr<CapturedRun> graph{};
  };

  /// These give null or false if the run is to be launched one by one.
  std::shared_ptr<Held> replay(RunForm& form);
  bool allocate(RunForm& form);
  bool find_graph(RunForm& form, Held& held);
  bool capture(RunForm& form, Held& held);

  StreamRecord* record_;
  StreamResources* resources_;
  RunHistory history_;
  Run run_;
  /// What its allocations get if its graph is launched.
  std::vector<std::pair<Storage*, Memory>> allocated_;
  /// The first request of `run_`, while that waits for room.
  std::uint64_t waiting_ = 0;
  std::uint64_t next_look_ = 0;
  bool is_profiled_;
};

}  // namespace cuactor::detail
