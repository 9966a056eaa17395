#include <algorithm>

#include <cuactor/base/async/current_streams.hpp>
#include <cuactor/base/async/future_state.hpp>
#include <cuactor/base/async/scheduler_hook.hpp>
#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {
namespace {

/// Waking a sleeping thread costs more than a small request's whole round trip.
constexpr std::chrono::duration<double> spin_limit = std::chrono::microseconds(100);
/// How long a waiter polls a stream itself. Beside longer work, two wakes matter little.
constexpr std::chrono::duration<double> polling_limit = std::chrono::milliseconds(2);

/// Observers settle further futures. A longer chain of them goes on from a strand, to bound the
/// stack.
constexpr int deepest_observer = 32;
thread_local int observer_depth = 0;

}  // namespace

FutureSource* FutureCore::source() const {
  return strand_ ? strand_->source().get() : nullptr;
}

void FutureCore::hand_back() const {
  if (FutureSource* stream = source()) {
    stream->hand_back();
  }
}

bool FutureCore::wait_actively(std::chrono::duration<double> limit) const {
  FutureSource* stream = source();
  const Clock::time_point start = Clock::now();
  std::chrono::duration<double> waited{};
  while (stream != nullptr && stream->poll() && !ready()) {
    waited = Clock::now() - start;
    if (waited >= std::min(polling_limit, limit)) {
      stream->hand_back();
      return false;
    }
    Strand::step_aside();
    relax(std::chrono::duration_cast<Clock::duration>(waited));
  }
  return ready() || spin(std::min(spin_limit, limit - waited));
}

bool FutureCore::spin(std::chrono::duration<double> limit) const {
  const Clock::time_point start = Clock::now();
  while (!ready()) {
    const Clock::duration waited = Clock::now() - start;
    if (waited >= limit) {
      return false;
    }
    relax(waited);
  }
  return true;
}

bool FutureCore::is_over() {
  if (!ready() && fork_guard_.is_inherited()) {
    store(ForkGuard::inherited());
    ready_.store(true, std::memory_order_release);
  }
  return ready();
}

bool FutureCore::let_work_advance() const {
  if (SchedulerHook* scheduler = SchedulerHook::for_caller()) [[unlikely]] {
    scheduler->poll();
  }
  hand_back();
  return ready();
}

void FutureCore::wait() {
  if (SchedulerHook* scheduler = SchedulerHook::for_caller(); scheduler != nullptr && !is_over())
      [[unlikely]] {
    Strand::step_aside();
    scheduler->wait([this] { return ready(); }, Clock::time_point::max());
  }
  block();
}

void FutureCore::block() {
  if (is_over()) {
    return;
  }
  if (thread_role == ThreadRole::stream_actor) {
    throw Exception(
        {ErrorCode::invalid_argument,
         "it waits for a future while it is being launched, which could hang its stream"});
  }
  if (wait_actively(std::chrono::duration<double>::max())) {
    return;
  }
  Strand::step_aside();
  std::unique_lock lock(mutex_);
  settled_.wait(lock, [this] { return ready(); });
}

bool FutureCore::wait_for(std::chrono::duration<double> timeout) {
  if (is_over()) {
    return true;
  }
  // Also for a short timeout, which may be one round of a polling loop.
  Strand::step_aside();
  const Clock::time_point deadline = deadline_after(timeout);
  if (SchedulerHook* scheduler = SchedulerHook::for_caller()) [[unlikely]] {
    if (timeout.count() <= 0) {
      return let_work_advance();
    }
    scheduler->wait([this] { return ready(); }, deadline);
  }
  if (wait_actively(timeout)) {
    return true;
  }
  std::unique_lock lock(mutex_);
  return Clock::now() >= deadline ? ready()
                                  : settled_.wait_until(lock, deadline, [this] { return ready(); });
}

void FutureCore::continue_with(Task task) {
  auto with_streams = [task = std::move(task), streams = current_streams()]() mutable {
    set_current_streams(std::move(streams));
    task();
    set_current_streams(nullptr);
  };
  if (listen({.task = std::move(with_streams), .on_strand = true})) {
    hand_back();
  }
}

void FutureCore::observe(Task task) {
  if (listen({.task = std::move(task), .on_strand = false})) {
    hand_back();
  }
}

void FutureCore::observe_for(const FutureCore& next, Task task) {
  const bool is_other_stream = next.source() != source();
  if (listen({.task = std::move(task), .on_strand = false}) && is_other_stream) {
    hand_back();
  }
}

bool FutureCore::listen(Listener listener) {
  if (!fork_guard_.is_inherited() || !is_over()) {
    if (const std::scoped_lock lock(mutex_); !ready()) {
      listeners_.push_back(std::move(listener));
      return true;
    }
  }
  notify(listener);
  return false;
}

void FutureCore::publish() {
  std::vector<Listener> listeners;
  {
    const std::scoped_lock lock(mutex_);
    listeners.swap(listeners_);
    ready_.store(true, std::memory_order_release);
  }
  settled_.notify_all();
  for (Listener& listener : listeners) {
    notify(listener);
  }
}

void FutureCore::notify(Listener& listener) {
  if (listener.on_strand || observer_depth >= deepest_observer) {
    (strand_ && !strand_->is_inherited() ? strand_ : Strand::make_stray())
        ->post(std::move(listener.task));
    return;
  }
  ++observer_depth;
  listener.task();
  --observer_depth;
}

}  // namespace cuactor::detail
