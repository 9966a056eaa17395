#include <algorithm>
#include <chrono>
#include <utility>

#include <cuactor/actors/device_record.hpp>
#include <cuactor/actors/hooks.hpp>
#include <cuactor/actors/stream_driver.hpp>
#include <cuactor/device/status.hpp>
#include <cuactor/messages/workers.hpp>

namespace cuactor::detail {
namespace {

using namespace std::chrono_literals;

/// How long the owner keeps looking after its last progress. Waking it costs about 20 µs.
constexpr Clock::duration stay_awake = 200us;
constexpr Clock::duration longest_turn = 500us;
/// While long work runs, the owner naps for this part of the time that it has waited so far.
constexpr int nap_divisor = 16;
constexpr Clock::duration longest_nap = 1ms;
/// The most requests that share one event.
constexpr std::size_t longest_burst = 32;

}  // namespace

StreamDriver::StreamDriver(StreamRecord& record, std::shared_ptr<Generation> generation)
    : record_(&record),
      device_(&record.device()),
      hooks_(device_->hooks()),
      generation_(std::move(generation)) {}

void StreamDriver::take_over() {
  const Result<void> started = guarded([this]() -> Result<void> {
    Context& context = *generation_->context();
    CUACTOR_TRY(context.bind_thread());
    if (resources_) {
      old_handles_.push_back(resources_->stream().renew_handles());
    } else if (generation_->phase() < Phase::cancelling) {
      Result<std::unique_ptr<DeviceStream>> stream = context.make_stream(record_->priority());
      CUACTOR_TRY(stream);
      resources_ = std::make_unique<StreamResources>(*record_, generation_, std::move(*stream));
    }
    return {};
  });
  if (!started) {
    fail(started.error());
  }
}

void StreamDriver::fail(const Error& cause) {
  device_->supervision().fail(*generation_, cause, Failure::device);
}

// Elsewhere, since destroying a handle may wait for every running kernel.
void StreamDriver::drop_old_handles() {
  device_->offload(
      [handles = std::exchange(old_handles_, {})](const Result<BoundContext>& /*bound*/) {});
}

bool StreamDriver::is_following() const {
  const auto is_unfinished = [](const Position& other) {
    return StreamRecord::of(*other.stream).checkpoints().completed() < other.sequence;
  };
  if (!window_.empty()) {
    return std::ranges::any_of(window_.front().dependencies, is_unfinished);
  }
  return !backlog_.empty() && std::ranges::any_of(backlog_.front().dependencies, is_unfinished);
}

StreamDriver::Next StreamDriver::turn() {
  const Clock::time_point start = Clock::now();
  for (Clock::time_point now = start; now - start < longest_turn;) {
    const bool progressed = step();
    if (ended_) {
      return Next::end;
    }
    now = Clock::now();
    const Clock::duration waited = now - last_progress_;
    if (progressed) {
      last_progress_ = now;
      record_->set_following(false);
    } else if (waited < stay_awake) {
      relax(waited);
    } else if (!window_.empty() || next_is_polling_) {
      record_->set_following(is_following());
      record_->nap(std::min(waited / nap_divisor, longest_nap));
    } else {
      record_->set_following(is_following());
      if (resources_) {
        resources_->drop_workspace();
      }
      if (record_->try_to_sleep()) {
        return Next::sleep;
      }
    }
  }
  return Next::turn_again;
}

bool StreamDriver::step() {
  const Phase phase = generation_->phase();
  if (phase != Phase::open || (backlog_.empty() && record_->has_requests())) {
    record_->take_requests(backlog_);
  }
  bool progressed = false;
  if (phase < Phase::cancelling) {
    progressed = launch_burst();
  } else {
    cancel_backlog();
  }
  progressed = settle_finished() || progressed;
  if (phase == Phase::abandoning && !window_.empty()) {
    abandon_window();
  }
  if (!old_handles_.empty() && window_.empty()) {
    drop_old_handles();
  }
  if (phase != Phase::open && backlog_.empty() && window_.empty()) {
    record_->checkpoints().clear();
    resources_.reset();
    ended_ = true;
  }
  return progressed;
}

// A burst is one request of any kind and the brief ones after it, with one event at its end. So
// neither a future nor another stream ever waits for slow work that was sent later.
bool StreamDriver::launch_burst() {
  const std::size_t room = device_->options().launch_window - window_.size();
  std::size_t launched = 0;
  bool advanced = false;
  while (!backlog_.empty() && launched < std::min(room, longest_burst)) {
    const Queued& next = backlog_.front();
    if (launched > 0 && (!next.dependencies.empty() || !next.box->is_brief())) {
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
    const Result<Progress> progress = launch_next();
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
    record_checkpoint();
  }
  return launched > 0 || advanced;
}

// A request that is going to fail follows its dependencies too, since later ones count on that.
Result<bool> StreamDriver::follow_dependencies() {
  const std::vector<Position>& dependencies = backlog_.front().dependencies;
  for (; followed_ < dependencies.size(); ++followed_) {
    const auto [stream, sequence] = dependencies[followed_];
    const auto event = StreamRecord::of(*stream).checkpoints().event_after(sequence, *record_);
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

Result<Progress> StreamDriver::launch_with_patience(Box& box) {
  if (memory_wait_ && !memory_wait_->is_over(window_.empty())) {
    return Progress::polling;
  }
  Result<Progress> progress =
      hooks_ == nullptr ? box.launch(*resources_)
                        : hooks_->launch({record_, backlog_.front().sequence}, box, *resources_);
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

void StreamDriver::record_checkpoint() {
  const Result<void> recorded = record_->checkpoints().record(
      window_.back().sequence, resources_->context(), resources_->stream());
  if (!recorded) {
    lose_device(recorded.error());
  }
}

bool StreamDriver::settle_finished() {
  bool progressed = false;
  while (!window_.empty()) {
    if (window_.front().sequence <= record_->checkpoints().completed()) {
      finish_oldest(window_.front().outcome);
      progressed = true;
      continue;
    }
    const Result<bool> passed = record_->checkpoints().pass_oldest();
    if (!passed) {
      lose_device(passed.error());
      return true;
    }
    if (!*passed) {
      break;
    }
  }
  return progressed;
}

template <class Settle>
void StreamDriver::settle_with_hooks(std::uint64_t sequence, const Result<void>& outcome,
                                     const Settle& settle) {
  if (hooks_ == nullptr) [[likely]] {
    settle();
    return;
  }
  hooks_->settling({record_, sequence}, outcome);
  settle();
  hooks_->settled({record_, sequence});
}

void StreamDriver::finish_oldest(const Result<void>& outcome) {
  settle_with_hooks(window_.front().sequence, outcome, [&] {
    window_.front().borrowed = {};
    record_->note_end();
    record_->finish(*window_.front().box, outcome);
    record_->set_settled(window_.front().sequence);
    window_.pop_front();
  });
}

// Cancelled requests get no checkpoint, so what depends on them is never launched either.
void StreamDriver::cancel_backlog() {
  if (next_has_started_) {
    move_to_window(within(backlog_.front().box->name(), generation_->reason()));
    record_checkpoint();
  }
  while (!backlog_.empty()) {
    Box& box = *backlog_.front().box;
    const Result<void> outcome = within(box.name(), generation_->reason());
    settle_with_hooks(backlog_.front().sequence, outcome, [&] {
      record_->finish(box, outcome);
      backlog_.pop_front();
    });
  }
}

void StreamDriver::lose_device(const Error& cause) {
  fail(cause);
  // After a fault this returns at once. After any other failure, it keeps the memory safe.
  static_cast<void>(resources_->stream().synchronize());
  record_->checkpoints().clear();
  while (!window_.empty()) {
    finish_oldest(within(window_.front().box->name(), generation_->reason()));
  }
}

void StreamDriver::abandon_window() {
  for (const Launched& launched : window_) {
    record_->note_end();
    const Error error = within(launched.box->name(), generation_->reason());
    settle_with_hooks(launched.sequence, error, [&] { launched.box->give_up(error); });
  }
  struct Remains {
    std::shared_ptr<DeviceRecord> device;
    std::unique_ptr<StreamResources> resources;
    std::vector<std::shared_ptr<void>> old_handles;
    std::deque<Launched> window;
  };
  auto remains = std::make_unique<Remains>(
      Remains{device_->shared_from_this(), std::move(resources_), std::exchange(old_handles_, {}),
              std::exchange(window_, {})});
  Workers::for_devices().post([remains = std::move(remains)] {
    if (remains->resources->context().bind_thread()) {
      static_cast<void>(remains->resources->stream().synchronize());
    }
  });
}

}  // namespace cuactor::detail
