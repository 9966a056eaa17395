#include <algorithm>
#include <chrono>
#include <iterator>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/state/hooks.hpp>
#include <cuactor/actors/state/ordering.hpp>
#include <cuactor/actors/stream/stream_driver.hpp>
#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/base/stalling_call.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/device/nvtx.hpp>

namespace cuactor::detail {

StreamDriver::StreamDriver(StreamRecord& record, std::shared_ptr<Generation> generation)
    : record_(&record),
      device_(&record.device()),
      hooks_(device_->hooks()),
      generation_(std::move(generation)),
      backoff_(device_->options().waiting),
      is_profiled_(has_profiler()),
      is_observed_(is_profiled_ || device_->observer() != nullptr),
      // A test's hooks decide when each request is launched and settled.
      has_guests_(hooks_ == nullptr && device_->options().waiting == Waiting::adaptive) {}

void StreamDriver::take_over() {
  const Result<void> started = guarded([this]() -> Result<void> {
    CUACTOR_TRY(generation_->context()->bind_thread());
    if (resources_) {
      old_handles_.push_back(resources_->renew_handles());
    }
    if (resources_ || backlog_.empty()) {
      end_shortage();
    }
    return {};
  });
  if (!started) {
    fail(started.error());
  }
}

void StreamDriver::open_stream() {
  const StallingCall stalling;
  Result<std::unique_ptr<DeviceStream>> stream =
      guarded([this] { return generation_->context()->make_stream(record_->priority()); });
  if (!stream) {
    const Error error = blame_shortage(stream.error());
    if (error.code == ErrorCode::resource_exhausted || error.code == ErrorCode::out_of_memory) {
      note_shortage(error);
    } else {
      fail(error);
    }
    return;
  }
  end_shortage();
  resources_ = std::make_unique<StreamResources>(*record_, generation_, std::move(*stream));
  // A test's hooks see each request launched alone.
  if (device_->options().automatic_graphs && hooks_ == nullptr &&
      device_->options().launch_window >= 2 * shortest_segment) {
    auto_graphs_ = std::make_unique<AutoGraphLauncher>(*record_, *resources_);
  }
}

void StreamDriver::step_without_actor(const Error& refusal) {
  note_shortage(refusal);
  shortage_->next_attempt = Clock::time_point::max();
  step();
  if (shortage_) {
    shortage_->next_attempt = {};  // For the actor that comes next.
  }
}

// A restart's own requests wait for as long as it may last, or its kept tensors would be lost.
void StreamDriver::note_shortage(const Error& refusal) {
  const Clock::time_point now = Clock::now();
  const bool is_restarting = device_->supervision().note_shortage(refusal);
  const bool begins = !shortage_ || backlog_.empty() || is_restarting;
  shortage_ = {.refusal = within("its stream cannot start", refusal),
               .since = begins ? now : shortage_->since,
               .next_attempt = now + std::chrono::milliseconds(10)};
  record_->set_starved(true);
}

void StreamDriver::end_shortage() {
  shortage_.reset();
  record_->set_starved(false);
}

// There is no stream that could wait on the device, so a request's dependencies must have finished.
bool StreamDriver::fail_overdue() {
  if (Clock::now() - shortage_->since < shortage_patience || !window_.empty() ||
      next_has_started_) {
    return false;
  }
  const auto is_unfinished = [this](const Position& other) {
    return &other.stream->services() == device_ &&
           StreamRecord::of(*other.stream).events().completed() < other.sequence;
  };
  const std::size_t before = backlog_.size();
  while (!backlog_.empty() && std::ranges::none_of(backlog_.front().dependencies, is_unfinished)) {
    Box& box = *backlog_.front().box;
    const std::uint64_t sequence = backlog_.front().sequence;
    const Result<void> claimed = box.claim();
    const Result<void> outcome = claimed ? box.named(shortage_->refusal) : claimed;
    box.update_marks(outcome, generation_->number());
    record_->events().skip_to(sequence);
    settle_with_hooks(sequence, outcome, [&] {
      record_->finish(box, outcome);
      record_->set_settled(sequence);
      backlog_.pop_front();
    });
    followed_ = 0;
  }
  return backlog_.size() < before;
}

bool StreamDriver::try_to_retire() {
  record_->events().clear();  // First, since the next driver may use them at once.
  if (!record_->confirm_retirement()) {
    return false;
  }
  device_->destroy_elsewhere(std::move(auto_graphs_));
  device_->destroy_elsewhere(std::move(resources_));
  return true;
}

void StreamDriver::fail(const Error& cause) {
  device_->supervision().fail(*generation_, cause, Failure::device);
}

void StreamDriver::drop_old_handles() {
  for (std::shared_ptr<void>& handles : std::exchange(old_handles_, {})) {
    device_->destroy_elsewhere(std::move(handles));
  }
}

bool StreamDriver::is_following() const {
  if (!window_.empty()) {
    return !have_finished(window_.front().dependencies);
  }
  return !backlog_.empty() && !have_finished(backlog_.front().dependencies);
}

void StreamDriver::note_progress(Clock::duration waited) {
  backoff_.note_progress(waited, was_busy_);
  record_->set_following(false);
}

Clock::duration StreamDriver::choose_pause(Clock::duration waited) {
  const bool is_busy = !window_.empty() || next_is_polling_ || (shortage_ && !backlog_.empty());
  if (waited >= spin_time || backoff_.may_sleep(waited)) {
    record_->set_following(is_following());
    if (!is_busy && resources_) {
      resources_->drop_workspace();
    }
  }
  if (is_busy) {
    return backoff_.nap(waited);
  }
  return backoff_.may_sleep(waited) ? until_woken : keep_spinning;
}

Poller::Step StreamDriver::step() {
  if (loss_) [[unlikely]] {
    lose_device(*std::exchange(loss_, std::nullopt));
  }
  was_busy_ = !window_.empty();
  const Phase phase = generation_->phase();
  if (phase != Phase::open ||
      (backlog_.size() < (auto_graphs_ ? longest_segment : 1) && record_->has_requests())) {
    take_requests();
  }
  deepest_ = std::max(deepest_, backlog_.size() + window_.size());
  bool progressed = false;
  if (phase >= Phase::cancelling) {
    cancel_backlog();
  } else if (resources_ && !shortage_) [[likely]] {
    progressed = launch();
  } else if (!backlog_.empty()) {
    if (!shortage_ || Clock::now() >= shortage_->next_attempt) {
      open_stream();
    }
    progressed = !shortage_ || fail_overdue();
    if (backlog_.empty() && !resources_) {
      end_shortage();  // The next request gets its own attempts.
    }
  }
  progressed = settle_finished() || progressed;
  if (progressed && auto_graphs_) {
    auto_graphs_->note_progress(record_->events().recorded(), record_->events().completed());
  }
  if (phase == Phase::abandoning && !window_.empty()) {
    abandon_window();
  }
  if (!old_handles_.empty() && window_.empty()) {
    drop_old_handles();
  }
  if (phase != Phase::open && backlog_.empty() && window_.empty()) {
    record_->events().clear();
    auto_graphs_.reset();
    resources_.reset();
    ended_ = true;
    return Step::ended;
  }
  if (record_->is_retiring() && backlog_.empty() && window_.empty() && try_to_retire()) {
    ended_ = true;
    return Step::ended;
  }
  return progressed ? Step::progressed : Step::waiting;
}

void StreamDriver::take_requests() {
  record_->take_requests(arrivals_);
  if (backlog_.size() < arrivals_.size()) {
    std::move(backlog_.rbegin(), backlog_.rend(), std::front_inserter(arrivals_));
    backlog_.swap(arrivals_);
  } else {
    std::ranges::move(arrivals_, std::back_inserter(backlog_));
  }
  arrivals_.clear();
}

bool StreamDriver::settle_finished() {
  bool progressed = false;
  while (!window_.empty()) {
    if (window_.front().sequence <= record_->events().completed()) {
      finish_oldest(window_.front().outcome);
      progressed = true;
      continue;
    }
    const Result<bool> passed = record_->events().pass_oldest();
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

// Destroying a plan that the cache has dropped may wait for the device, which `wait_for` must not.
void StreamDriver::give_back(Borrowed borrowed) {
  if (borrowed.code.use_count() == 1 && resources_->is_guest()) {
    struct Remains {
      /// First, since the plan may refer to its context.
      std::shared_ptr<Generation> generation;
      std::shared_ptr<void> plan;
    };
    device_->destroy_elsewhere(
        std::make_unique<Remains>(Remains{generation_, std::move(borrowed.code)}));
  }
}

void StreamDriver::finish_oldest(const Result<void>& outcome) {
  settle_with_hooks(window_.front().sequence, outcome, [&] {
    give_back(std::exchange(window_.front().borrowed, {}));
    record_->note_end();
    record_->finish(*window_.front().box, outcome);
    record_->set_settled(window_.front().sequence);
    window_.pop_front();
  });
}

// Cancelled requests get no event, so what depends on them is never launched either.
void StreamDriver::cancel_backlog() {
  if (next_has_started_) {
    move_to_window(backlog_.front().box->named(generation_->reason()));
    record_event();
  }
  while (!backlog_.empty()) {
    Box& box = *backlog_.front().box;
    const Result<void> outcome = box.named(generation_->reason());
    settle_with_hooks(backlog_.front().sequence, outcome, [&] {
      record_->finish(box, outcome);
      backlog_.pop_front();
    });
  }
}

void StreamDriver::lose_device(const Error& cause) {
  if (resources_->is_guest()) {
    loss_ = cause;
    return;
  }
  fail(cause);
  // After a fault this returns at once. After any other failure, it keeps the memory safe.
  static_cast<void>(resources_->stream().synchronize());
  record_->events().clear();
  while (!window_.empty()) {
    finish_oldest(window_.front().box->named(generation_->reason()));
  }
}

void StreamDriver::abandon_window() {
  for (const Launched& launched : window_) {
    record_->note_end();
    const Error error = launched.box->named(generation_->reason());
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
  ThreadPool::for_devices().post([remains = std::move(remains)] {
    if (remains->resources->context().bind_thread()) {
      static_cast<void>(remains->resources->stream().synchronize());
    }
  });
}

}  // namespace cuactor::detail
