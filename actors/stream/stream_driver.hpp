#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include <cuactor/actors/auto_graph/auto_graph_launcher.hpp>
#include <cuactor/actors/state/stream_record.hpp>
#include <cuactor/actors/stream/idle_backoff.hpp>
#include <cuactor/actors/stream/memory_wait.hpp>
#include <cuactor/actors/stream/stream_resources.hpp>

namespace cuactor::detail {

class Hooks;

/// The work of a stream's actor: it launches a bounded window of the backlog, and settles requests
/// as the device finishes them. It never waits for the device. One thread uses it at a time:
/// the actor, or while that sleeps a guest (see `SharedTurn`).
class StreamDriver final : public Poller, private SharedTurn::Driver {
 public:
  StreamDriver(StreamRecord& record, std::shared_ptr<Generation> generation);

  /// Makes the calling thread the one that drives the stream, with new library handles.
  void take_over();
  /// For the supervisor, now and then, while the system has no thread for the stream's actor. It
  /// launches nothing, but settles what has finished or waited too long.
  void step_without_actor(const Error& refusal);
  /// For an actor that has fallen asleep: lets guests drive the stream, if it is idle.
  void offer_turn();
  /// Whether every request has settled, and the generation has closed or the stream has retired.
  [[nodiscard]] bool has_ended() const { return ended_; }

 private:
  /// More unfinished requests than this are a burst, which is for the actor. A model's run with its
  /// uploads and downloads is within it.
  static constexpr std::size_t most_guest_requests = 8;

  struct Launched {
    std::unique_ptr<Box> box;
    std::uint64_t sequence;
    Result<void> outcome;
    Borrowed borrowed;
    std::vector<Position> dependencies;
  };

  Wakeup& wakeup() override { return record_->wakeup(); }
  Step step() override;
  void note_progress(Clock::duration waited) override;
  Clock::duration choose_pause(Clock::duration waited) override;

  SharedTurn::Left launch_as_guest(Queued& request) override;
  SharedTurn::Left poll_as_guest(bool with_dependencies) override;
  /// Calls `work` with the guest's thread bound to the device.
  template <class Work>
  SharedTurn::Left visit(const Work& work);
  [[nodiscard]] bool guest_may_launch(const Box& box) const;
  void poll_dependencies();

  /// Each of these says whether it got anywhere.
  bool launch();
  bool launch_burst();
  bool settle_finished();
  bool fail_overdue();

  void open_stream();
  void note_shortage(const Error& refusal);
  void end_shortage();
  bool try_to_retire();
  void take_requests();
  void prefetch_backlog();
  [[nodiscard]] bool segment_may_start() const;
  void move_segment_to_window(AutoGraphLauncher::Verdict segment);
  /// Whether the next request is now ordered after all that it depends on.
  Result<bool> follow_dependencies();
  Result<Progress> launch_next();
  /// As `launch_next` and `AutoGraphLauncher::launch`, for the observer and the profiler.
  Result<Progress> launch_next_observed();
  AutoGraphLauncher::Verdict launch_segment_observed(std::size_t room);
  Result<Progress> launch_with_patience(Box& box);
  Result<Progress> launch_as_actor(Box& box);
  void move_to_window(Result<void> outcome);
  void record_event();
  void give_back(Borrowed borrowed);
  void finish_oldest(const Result<void>& outcome);
  /// Calls `settle` between the hooks.
  template <class Settle>
  void settle_with_hooks(std::uint64_t sequence, const Result<void>& outcome, const Settle& settle);
  /// Whether the oldest unfinished request waits for another stream.
  [[nodiscard]] bool is_following() const;
  void drop_old_handles();

  void cancel_backlog();
  void fail(const Error& cause);
  void lose_device(const Error& cause);
  void abandon_window();

  StreamRecord* record_;
  DeviceRecord* device_;
  Hooks* hooks_;
  std::shared_ptr<Generation> generation_;
  std::unique_ptr<StreamResources> resources_;
  /// Those of dead actors, until the window is empty.
  std::vector<std::shared_ptr<void>> old_handles_;
  /// Null without automatic graphs.
  std::unique_ptr<AutoGraphLauncher> auto_graphs_;
  std::deque<Queued> backlog_;
  /// Empty between turns.
  std::deque<Queued> arrivals_;
  /// Launched, and not yet seen finished.
  std::deque<Launched> window_;

  // About the first request of the backlog.
  std::size_t followed_ = 0;
  bool next_has_started_ = false;
  bool next_is_polling_ = false;
  std::optional<MemoryWait> memory_wait_;

  /// The first request that is not yet on its way to this core.
  std::uint64_t prefetched_ = 0;
  /// Why nothing can be launched: the stream has no actor, or no stream on the device.
  struct Shortage {
    Error refusal;
    Clock::time_point since;
    Clock::time_point next_attempt;
  };
  std::optional<Shortage> shortage_;

  /// The device's failure, if a guest has found it. Dealing with it may block, so the actor does.
  std::optional<Error> loss_;
  /// The most unfinished requests since the actor was last idle and asleep.
  std::size_t deepest_ = 0;

  IdleBackoff backoff_;
  /// Whether the latest step began with work on the device.
  bool was_busy_ = false;
  bool ended_ = false;
  bool is_profiled_;
  /// By the device's observer, or by a profiler.
  bool is_observed_;
  /// Whether its turn is ever offered.
  bool has_guests_;
};

}  // namespace cuactor::detail
