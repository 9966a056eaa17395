#include <algorithm>
#include <ranges>
#include <utility>

#include <cuactor/actors/state/device_record.hpp>
#include <cuactor/actors/state/supervision.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/messages/tensor/storage.hpp>

namespace cuactor::detail {
namespace {

Error device_lost(std::string_view what, Error cause) {
  return caused_by(ErrorCode::device_lost, what, std::make_shared<const Error>(std::move(cause)));
}

}  // namespace

Error Supervision::reason() const {
  const std::scoped_lock lock(mutex_);
  return reason_;
}

std::shared_ptr<Generation> Supervision::current() const {
  const std::scoped_lock lock(mutex_);
  return current_;
}

std::shared_ptr<Generation> Supervision::last_opened() const {
  const std::scoped_lock lock(mutex_);
  return last_opened_;
}

std::optional<Clock::time_point> Supervision::restarting_since() const {
  const std::scoped_lock lock(mutex_);
  return restarting_since_;
}

void Supervision::route(StreamRecord& stream, std::unique_ptr<Box> box) {
  Lock lock(mutex_);
  if (phase_ == Phase::open && restarting_since_ && !device_->recovery().lets_pass(stream)) {
    if (box->purpose() == Purpose::mark && holds_mark(*box)) {
      stream.finish(*box, {});
    } else {
      held_.push_back({&stream, std::move(box)});
    }
    return;
  }
  if (lease_ && lease_->context()) {
    admit_allocations_of(*box);
    stream.admit(lease_, current_, std::move(box));
    return;
  }
  const Error reason = phase_ == Phase::open ? last_opened_->reason() : reason_;
  const std::uint64_t generation = last_opened_->number();
  lock.unlock();
  stream.fail_unordered(*box, generation, reason);
}

bool Supervision::holds_mark(const Box& mark) const {
  constexpr std::ptrdiff_t farthest = 4096;
  const auto writes_there = [&](const Operand& operand) {
    return operand.storage == mark.operands()[0].storage && operand.is_written();
  };
  for (const Held& held : std::ranges::subrange(
           held_.rbegin(), held_.rbegin() + std::min(farthest, std::ssize(held_)))) {
    if (std::ranges::none_of(held.box->operands(), writes_there)) {
      continue;
    }
    if (held.box->purpose() != Purpose::mark) {
      return false;
    }
    if (held.box->arguments().tensors[0].layout() == mark.arguments().tensors[0].layout()) {
      return true;
    }
  }
  return false;
}

void Supervision::admit_allocations_of(const Box& box) {
  for (const Operand& operand : box.operands()) {
    if (!operand.storage || operand.storage->generation() != 0 ||
        box.purpose() == Purpose::allocation) {
      continue;
    }
    const auto held = std::ranges::find_if(held_, [&](const Held& other) {
      return other.box->purpose() == Purpose::allocation &&
             other.box->operands()[0].storage == operand.storage;
    });
    if (held != held_.end()) {
      held->stream->admit(lease_, current_, std::move(held->box));
      held_.erase(held);
    }
  }
}

Result<BoundContext> Supervision::await_context(bool may_wait) {
  Lock lock(mutex_);
  changed_.wait(lock, [&] { return restored_ || phase_ != Phase::open || !may_wait; });
  if (!restored_) {
    return phase_ == Phase::open
               ? Error{ErrorCode::device_lost, "the device has failed again during its restart"}
               : reason_;
  }
  return BoundContext{current_->context(), current_->number()};
}

void Supervision::await_service(Clock::time_point deadline) {
  Lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return !restarting_since_; });
}

GenerationLease Supervision::begin(StreamStarter start_stream) {
  std::shared_ptr<Generation> previous;  // Outlives the lock.
  const std::scoped_lock lock(mutex_);
  if (phase_ != Phase::open) {
    return nullptr;
  }
  previous = std::exchange(
      current_,
      std::make_shared<Generation>(number_, device_->options().plan_cache_size, start_stream));
  lease_ = GenerationLease(
      current_.get(),
      [generation = current_, device = device_->weak_from_this()](Generation* /*last*/) mutable {
        generation.reset();
        if (const std::shared_ptr<DeviceRecord> alive = device.lock()) {
          alive->device_actor().send(GenerationOver{});
        }
      });
  return lease_;
}

bool Supervision::is_open(const Generation& generation) const {
  return lease_.get() == &generation;
}

bool Supervision::waits_out(const Generation& generation, const Error& refusal,
                            Clock::time_point since) {
  Lock lock(mutex_);
  if (!is_open(generation) || !last_opened_) {
    return is_open(generation) && Clock::now() - since < shortage_patience;
  }
  lock.unlock();
  note_shortage(refusal);
  return true;
}

bool Supervision::note_shortage(const Error& refusal) {
  Lock lock(mutex_);
  if (!restarting_since_) {
    return false;
  }
  const bool is_news = !std::exchange(shortage_, refusal);
  lock.unlock();
  if (is_news) {
    device_->log().warn(within("the restart waits", refusal).message);
  }
  return true;
}

void Supervision::back_off(const Generation& generation) {
  if (Lock lock(mutex_); backoff_) {
    changed_.wait_for(lock, backoff_->next(), [&] { return !is_open(generation); });
  }
}

void Supervision::fail_start(Generation& generation, Error cause) {
  if (generation.number() == 1) {
    close(Phase::cancelling, std::move(cause));
  } else {
    fail(generation, std::move(cause), Failure::device);
  }
}

bool Supervision::set_context(Generation& generation, std::shared_ptr<Context> context) {
  std::shared_ptr<Generation> previous;  // Outlives the lock.
  const std::scoped_lock lock(mutex_);
  generation.context_ = std::move(context);
  shortage_.reset();
  if (is_open(generation)) {
    previous = std::exchange(last_opened_, current_);
  }
  return is_open(generation);
}

void Supervision::set_restored(Generation& generation) {
  const std::scoped_lock lock(mutex_);
  if (is_open(generation)) {
    restored_ = true;
    changed_.notify_all();
  }
}

void Supervision::serve(Generation& generation, std::optional<Error> hook_error) {
  const std::scoped_lock lock(mutex_);
  if (!is_open(generation)) {
    return;
  }
  // First, so that whoever sees a held request succeed finds the device ready.
  device_->health().update([&](Health& health) {
    health.state = DeviceState::ready;
    health.hook_error = std::move(hook_error);
    const WorkerControl* worker = generation.context()->worker();
    health.worker_process = worker == nullptr ? 0 : worker->process_id();
  });
  for (Held& held : std::exchange(held_, {})) {
    held.stream->admit(lease_, current_, std::move(held.box));
  }
  restarting_since_.reset();
  backoff_.reset();
  shortage_.reset();
  restored_ = generation.serving_ = true;
  changed_.notify_all();
}

void Supervision::fail(Generation& generation, Error cause, Failure failure) {
  Lock lock(mutex_);
  if (current_.get() != &generation || generation.phase() >= Phase::cancelling) {
    return;
  }
  if (failure == Failure::device && !device_->is_isolated()) {
    lose(lock, std::move(cause),
         "; only a new process can go on, and DeviceOptions::isolated would have started one");
  } else if (phase_ != Phase::open || !last_opened_) {
    lose(lock, std::move(cause));
  } else if (may_restart()) {
    restart(lock, std::move(cause));
  } else {
    lose(lock, too_many_restarts(std::move(cause)));
  }
}

bool Supervision::allow_stream_restart(Generation& generation) {
  Lock lock(mutex_);
  if (generation.phase() >= Phase::cancelling) {
    return false;
  }
  if (!may_restart()) {
    lose(lock, too_many_restarts({ErrorCode::internal, "a stream's actor died"}));
    return false;
  }
  device_->health().update([](Health& health) { ++health.restarts; });
  return true;
}

bool Supervision::may_restart() {
  const SupervisionOptions& options = device_->options().supervision;
  const Clock::time_point now = Clock::now();
  // Restarts that fail in a row all count, or their back-off could stretch them past the period.
  while (!restarting_since_ && !recent_restarts_.empty() &&
         std::chrono::floor<std::chrono::milliseconds>(now - recent_restarts_.front()) >=
             options.restart_period) {
    recent_restarts_.pop_front();
  }
  recent_restarts_.push_back(now);
  return recent_restarts_.size() <= options.most_restarts;
}

Error Supervision::too_many_restarts(Error cause) const {
  const SupervisionOptions& options = device_->options().supervision;
  const auto period =
      std::max(options.restart_period, std::chrono::ceil<std::chrono::milliseconds>(
                                           recent_restarts_.back() - recent_restarts_.front()));
  return device_lost(
      fmt::format("it would need more than {} restarts in {:g} s (most_restarts)",
                  options.most_restarts, std::chrono::duration<double>(period).count()),
      std::move(cause));
}

void Supervision::restart(Lock& lock, Error cause) {
  const Error reason = device_lost("the device failed, and is restarted", std::move(cause));
  current_->serving_ = false;  // First, so that whoever sees the failure is held.
  ++number_;
  restored_ = false;
  if (restarting_since_ && !backoff_) {
    backoff_.emplace(std::chrono::milliseconds(400), std::chrono::seconds(5));
  }
  restarting_since_ = Clock::now();
  device_->health().update([&, requests = in_flight()](Health& health) {
    health = {.state = DeviceState::restarting,
              .generation = number_,
              .restarts = health.restarts + 1,
              .error = reason,
              .in_flight = requests};
  });
  end_generation(Phase::cancelling, reason);
  changed_.notify_all();
  lock.unlock();
  device_->log().warn(reason.message);
}

void Supervision::check_restart_limit() {
  const std::chrono::milliseconds limit = device_->options().supervision.restart_limit;
  Lock lock(mutex_);
  if (!restarting_since_ ||
      std::chrono::floor<std::chrono::milliseconds>(Clock::now() - *restarting_since_) <= limit) {
    return;
  }
  const std::string what =
      fmt::format("its restart took more than {} ms (restart_limit)", limit.count());
  lose(lock, shortage_ ? device_lost(what, *shortage_) : Error{ErrorCode::device_lost, what});
}

void Supervision::lose(Error cause) {
  Lock lock(mutex_);
  if (phase_ < Phase::cancelling) {
    lose(lock, std::move(cause));
  }
}

void Supervision::lose(Lock& lock, Error cause, std::string_view advice) {
  Error reason = device_lost("the device is lost", std::move(cause));
  reason.message += advice;
  close(lock, Phase::cancelling, reason);
  device_->log().error(reason.message);
}

void Supervision::close(Phase phase, Error reason) {
  Lock lock(mutex_);
  close(lock, phase, std::move(reason));
}

void Supervision::close(Lock& lock, Phase phase, Error reason) {
  const bool is_lost = reason.code == ErrorCode::device_lost;
  const bool was_open = phase_ == Phase::open;
  // First, so that whoever sees the new health is refused.
  phase_ = std::max(phase_.load(), phase);
  if (current_) {
    current_->serving_ = false;
  }
  if (reason_.code != ErrorCode::device_lost && (is_lost || was_open)) {
    reason_ = std::move(reason);
    device_->health().update([&, requests = in_flight()](Health& health) {
      health.state = is_lost ? DeviceState::lost : DeviceState::shut_down;
      health.worker_process = 0;
      if (is_lost) {
        health.error = reason_;
        health.in_flight = requests;
      }
    });
  }
  restarting_since_.reset();
  changed_.notify_all();
  reason = reason_;
  end_generation(phase, reason);
  const std::deque<Held> held = std::exchange(held_, {});
  lock.unlock();
  for (const Held& request : held) {
    request.stream->fail_unordered(*request.box, number_, reason);
  }
}

void Supervision::end_generation(Phase phase, const Error& reason) {
  if (!current_) {
    return;
  }
  current_->close(phase, reason);
  WorkerControl* worker = current_->context() ? current_->context()->worker() : nullptr;
  if (worker != nullptr && (phase == Phase::abandoning ||
                            (phase == Phase::cancelling && reason.code != ErrorCode::shut_down))) {
    worker->interrupt(reason);
  }
  current_->context_actor().send(Stop{});
  for (StreamRecord* stream : device_->streams()) {
    stream->wake();
  }
  lease_.reset();
}

std::vector<RequestInFlight> Supervision::in_flight() const {
  std::vector<RequestInFlight> requests;
  for (const StreamRecord* stream : device_->streams()) {
    std::ranges::move(stream->in_flight(), std::back_inserter(requests));
  }
  return requests;
}

}  // namespace cuactor::detail
