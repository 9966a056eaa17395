// The part of `StreamDriver` that takes requests from the backlog to the window.

#include <algorithm>
#include <optional>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/state/hooks.hpp>
#include <cuactor/actors/state/observer.hpp>
#include <cuactor/actors/state/ordering.hpp>
#include <cuactor/actors/stream/stream_driver.hpp>
#include <cuactor/base/stalling_call.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/nvtx.hpp>
#include <cuactor/messages/queue/budget.hpp>

namespace cuactor::detail {
namespace {

/// The most requests that share one event.
constexpr std::size_t longest_burst = 64;

}  // namespace

bool StreamDriver::segment_may_start() const {
  return auto_graphs_ && backlog_.size() >= shortest_segment && !next_has_started_ &&
         auto_graphs_->is_due(backlog_.front().sequence);
}

// Another core wrote these last. Each pass follows the pointers that the one before has fetched.
void StreamDriver::prefetch_backlog() {
  const std::uint64_t first = backlog_.front().sequence;
  const auto begin =
      backlog_.begin() + static_cast<std::ptrdiff_t>(std::max(prefetched_, first) - first);
  const auto end =
      backlog_.begin() + static_cast<std::ptrdiff_t>(std::min(backlog_.size(), longest_segment));
  for (int depth = 0; depth < 3; ++depth) {
    for (auto next = begin; next < end; ++next) {
      Box::prefetch(*next->box, depth);
    }
  }
  prefetched_ = first + static_cast<std::uint64_t>(end - backlog_.begin());
}

bool StreamDriver::launch() {
  if (backlog_.size() > 1) {
    prefetch_backlog();
  }
  if (!segment_may_start()) {
    return launch_burst();
  }
  if (const Result<bool> ordered = follow_dependencies(); !ordered || !*ordered) {
    if (!ordered) {
      lose_device(ordered.error());
    }
    return !ordered;
  }
  record_->set_following(false);
  const std::size_t room = device_->options().launch_window - window_.size();
  AutoGraphLauncher::Verdict segment =
      is_observed_ ? launch_segment_observed(room) : auto_graphs_->launch(backlog_, room);
  if (segment.launched == 0) {
    return !segment.waits && launch_burst();
  }
  move_segment_to_window(std::move(segment));
  record_event();
  return true;
}

AutoGraphLauncher::Verdict StreamDriver::launch_segment_observed(std::size_t room) {
  const Clock::time_point start = Clock::now();
  AutoGraphLauncher::Verdict segment = auto_graphs_->launch(backlog_, room);
  Observer::note_segment(backlog_, segment.launched, start);
  return segment;
}

void StreamDriver::move_segment_to_window(AutoGraphLauncher::Verdict segment) {
  for (std::size_t count = 0; count < segment.launched; ++count) {
    Queued& next = backlog_.front();
    record_->note_begin(next.box->name());
    window_.push_back({std::move(next.box), next.sequence, {}, {}, std::move(next.dependencies)});
    backlog_.pop_front();
  }
  window_.back().borrowed = {std::move(segment.held), resources_->end_launch().workspace};
  followed_ = 0;
  record_->count_replay(segment.launched);
}

// A burst is one request of any kind and the brief ones after it, with one event at its end. So
// neither a future nor another stream ever waits for slow work that was sent later.
bool StreamDriver::launch_burst() {
  const std::size_t room = device_->options().launch_window - window_.size();
  std::size_t launched = 0;
  bool advanced = false;
  while (!backlog_.empty() && launched < std::min(room, longest_burst)) {
    const Queued& next = backlog_.front();
    if (launched > 0 &&
        (!have_finished(next.dependencies) || !next.box->is_brief() || segment_may_start())) {
      break;
    }
    const Result<bool> ordered = follow_dependencies();
    if (!ordered) {
      lose_device(ordered.error());
      return true;
    }
    if (!*ordered || (hooks_ != nullptr && !hooks_->may_launch({record_, next.sequence}))) {
      break;
    }
    const Result<Progress> progress = is_observed_ ? launch_next_observed() : launch_next();
    next_is_polling_ = progress && *progress == Progress::polling;
    if (progress && *progress != Progress::launched && *progress != Progress::skipped) {
      advanced = *progress == Progress::advanced;
      break;
    }
    if (progress && *progress == Progress::launched) {
      record_->count_launch();
    }
    move_to_window(progress ? Result<void>{} : progress.error());
    ++launched;
  }
  if (launched > 0) {
    record_event();
  }
  return launched > 0 || advanced;
}

// A request that is going to fail follows its dependencies too, since later ones count on that.
Result<bool> StreamDriver::follow_dependencies() {
  const std::vector<Position>& dependencies = backlog_.front().dependencies;
  for (; followed_ < dependencies.size(); ++followed_) {
    const auto [stream, sequence] = dependencies[followed_];
    if (&stream->services() != device_) {
      continue;  // A request waits for another device by itself, on the host.
    }
    const auto event = StreamRecord::of(*stream).events().event_after(sequence, &wakeup());
    if (!event) {
      return false;
    }
    if (*event) {
      CUACTOR_TRY(resources_->stream().wait(**event));
    }
  }
  return true;
}

Result<Progress> StreamDriver::launch_next() {
  Box& box = *backlog_.front().box;
  if (!std::exchange(next_has_started_, true)) {
    record_->note_begin(box.name());
  }
  CUACTOR_TRY(box.claim());
  record_->set_following(false);
  Result<Progress> progress = launch_with_patience(box);
  if (progress && (*progress == Progress::polling || *progress == Progress::waiting)) {
    box.unclaim();
  }
  return progress;
}

Result<Progress> StreamDriver::launch_next_observed() {
  std::optional<NvtxRange> range;
  if (is_profiled_) {
    const std::shared_ptr<Budget> client = record_->budget();
    const char* name = backlog_.front().box->name();
    range.emplace(client ? fmt::format("{} ({})", name, client->owner()) : name);
  }
  const Clock::time_point start = Clock::now();
  Result<Progress> progress = launch_next();
  Observer::note_launch(backlog_.front(), start, progress);
  return progress;
}

Result<Progress> StreamDriver::launch_with_patience(Box& box) {
  if (resources_->is_guest()) {  // A guest has no patience, and leaves the request to the actor.
    Result<Progress> progress = box.launch(*resources_);
    return resources_->take_shortage() && !progress ? Progress::waiting : progress;
  }
  if (memory_wait_ && !memory_wait_->is_over(window_.empty())) {
    return Progress::polling;
  }
  Result<Progress> progress = launch_as_actor(box);
  if (!resources_->take_shortage() || progress || (memory_wait_ && memory_wait_->has_run_out())) {
    memory_wait_.reset();
    return progress;
  }
  if (!memory_wait_) {
    resources_->drop_workspace();
    memory_wait_.emplace(*record_, resources_->context());
  }
  return Progress::polling;
}

Result<Progress> StreamDriver::launch_as_actor(Box& box) {
  // The user's own code may make any CUDA call, and its first launch of a kernel loads that.
  std::optional<StallingCall> users_code;
  if (const std::shared_ptr<CustomPlan>& custom = box.arguments().custom_plan;
      custom && custom->identity() == 0 && !device_->is_isolated()) {
    users_code.emplace();
  }
  if (hooks_ != nullptr) {
    return hooks_->launch({record_, backlog_.front().sequence}, box, *resources_);
  }
  if (!has_guests_ || backlog_.size() > most_guest_requests) {
    return box.launch(*resources_);
  }
  const Clock::time_point start = Clock::now();
  Result<Progress> progress = box.launch(*resources_);
  if (progress && *progress == Progress::launched) {
    resources_->note_launch(box, Clock::now() - start);
  }
  return progress;
}

// A failed request takes its turn in the window too, as it may have enqueued a part of its work.
void StreamDriver::move_to_window(Result<void> outcome) {
  Queued& next = backlog_.front();
  next.box->update_marks(outcome, generation_->number());
  if (!outcome) {
    device_->log().debug(outcome.error().message);
  }
  window_.push_back({std::move(next.box), next.sequence, std::move(outcome),
                     resources_->end_launch(), std::move(next.dependencies)});
  backlog_.pop_front();
  followed_ = 0;
  next_has_started_ = next_is_polling_ = false;
  memory_wait_.reset();
}

void StreamDriver::record_event() {
  const Result<void> recorded = record_->events().record(
      window_.back().sequence, resources_->context(), resources_->stream());
  if (!recorded) {
    lose_device(recorded.error());
  }
}

}  // namespace cuactor::detail
