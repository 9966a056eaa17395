#include <algorithm>
#include <sstream>
#include <utility>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/testing/controller_state.hpp>

namespace cuactor::detail {

using testing::RequestRecord;

namespace {

Error blocked(const PendingRequest& item, const PendingRequest& obstacle) {
  std::ostringstream text;
  text << item.record << " waits for ";
  if (&obstacle == &item) {
    text << "its slow plan";
  } else {
    text << obstacle.record << (obstacle.is_held ? ", which is held" : ", whose plan is slow");
  }
  return {ErrorCode::invalid_argument, text.str()};
}

}  // namespace

Result<void> ControllerState::begin() {
  if (options_.seed) {
    scheduler_ = &SeededScheduler::of_process();
    if (!scheduler_->begin(*this, options_.patience)) {
      return Error{ErrorCode::unsupported, "it has a seed, and so has another that still exists"};
    }
  }
  return {};
}

void ControllerState::end() {
  if (fork_guard_.is_inherited()) {
    return;
  }
  Lock lock(mutex_);
  has_ended_ = true;
  if (hold_limit_) {
    Timers::of_process().cancel(*hold_limit_);
  }
  const auto devices = std::exchange(devices_, {});  // They hold this.
  pending_.clear();
  changed_.notify_all();
  lock.unlock();
  for (const auto& device : devices) {
    std::ranges::for_each(device->streams(), &StreamRecord::wake);
  }
  if (scheduler_ != nullptr) {
    scheduler_->end();
  }
}

std::vector<std::shared_ptr<DeviceRecord>> ControllerState::devices() {
  const std::scoped_lock lock(mutex_);
  return devices_;
}

std::size_t ControllerState::index_of(const DeviceRecord& device) const {
  const auto found = std::ranges::find(devices_, &device, &std::shared_ptr<DeviceRecord>::get);
  return static_cast<std::size_t>(found - devices_.begin());
}

Result<Selection> ControllerState::select(const testing::Scope& scope) {
  Selection selection{.stream = scope.stream_, .client = scope.client_};
  if (scope.device_) {
    const std::scoped_lock lock(mutex_);
    selection.device = index_of(Handles::record(*scope.device_));
    if (selection.device == devices_.size()) {
      return invalid("it was given a {} device of another runtime, but steers only its own mocks",
                     to_string(scope.device_->properties().backend));
    }
  }
  return selection;
}

void ControllerState::hold(const Selection& streams) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::uint64_t> generations(devices_.size());
  std::ranges::transform(devices_, generations.begin(), &DeviceRecord::generation);
  script_.hold(streams, std::move(generations));
  has_held_ = true;
  renew_hold_limit();
}

void ControllerState::release(const Selection& streams) {
  Lock lock(mutex_);
  script_.release(streams);
  for (PendingRequest* item : pending_.all()) {
    item->is_held = item->is_held && !streams.covers(item->record);
  }
  wake(lock, pending_.fronts());
}

void ControllerState::inject(Injection injection) {
  const std::scoped_lock lock(mutex_);
  script_.inject(std::move(injection));
}

void ControllerState::finish_plans() {
  Lock lock(mutex_);
  for (PendingRequest* item : pending_.all()) {
    if (item->fault == testing::Fault::slow_plan) {
      item->fault.reset();
    }
  }
  for (const PendingRequest* front : pending_.fronts()) {
    start_held(front->stream());
  }
  wake(lock, pending_.fronts());
}

void ControllerState::renew_hold_limit() {
  Timers& timers = Timers::of_process();
  if (hold_limit_) {
    timers.cancel(*hold_limit_);
  }
  hold_limit_ = timers.add(deadline_after(options_.hold_limit), [weak = weak_from_this()] {
    if (const std::shared_ptr<ControllerState> self = weak.lock()) {
      self->release({});
      self->finish_plans();
    }
  });
}

void ControllerState::wake(Lock& lock, const std::vector<PendingRequest*>& items) {
  std::vector<std::shared_ptr<SubmitQueue>> streams;
  streams.reserve(items.size());
  for (const PendingRequest* item : items) {
    streams.push_back(item->stream().share());
  }
  changed_.notify_all();
  lock.unlock();
  std::ranges::for_each(streams, &SubmitQueue::wake);
}

void ControllerState::await(const std::function<bool()>& done, Clock::time_point deadline) {
  Strand::step_aside();
  const auto is_over = [&] { return has_ended_ || done() || Clock::now() >= deadline; };
  if (scheduler_ != nullptr) {
    const auto ask = [&] {
      const std::scoped_lock lock(mutex_);
      return is_over();
    };
    scheduler_->wait(ask, deadline);
  } else {
    Lock lock(mutex_);
    changed_.wait_until(lock, deadline, is_over);
  }
}

void ControllerState::await_senders() {
  for (const auto& device : devices()) {
    device->supervision().await_service(deadline_after(options_.hold_limit));
  }
  if (scheduler_ != nullptr) {
    scheduler_->wait([] { return true; }, Clock::time_point::max());
  } else {
    Strand::wait_until_idle(*continuations_, deadline_after(options_.patience));
  }
}

Result<void> ControllerState::settle() {
  const Clock::time_point deadline = deadline_after(options_.hold_limit);
  for (std::optional<std::uint64_t> before; Clock::now() < deadline;) {
    await([this] { return pending_.is_quiet(); }, deadline);
    await_senders();
    const std::scoped_lock lock(mutex_);
    if (std::exchange(before, last_sent_) == last_sent_ && pending_.is_quiet()) {
      return {};
    }
  }
  return failure(ErrorCode::deadline_exceeded, "work still goes on after {} ms (hold_limit)",
                 options_.hold_limit.count());
}

Result<PendingRequest*> ControllerState::find_step(const Selection& streams) {
  std::optional<Error> reason;
  std::vector<const SubmitQueue*> tried;
  for (PendingRequest* item : pending_.all()) {
    if (!item->is_held || item->is_ending() || !streams.covers(item->record) ||
        std::ranges::count(tried, item->position.stream) > 0) {
      continue;
    }
    const PendingRequest* obstacle = pending_.obstacle(*item);
    if (obstacle == nullptr) {
      return item;
    }
    reason = reason.value_or(blocked(*item, *obstacle));
    tried.push_back(item->position.stream);
  }
  return reason.value_or(invalid("no request is held there: none was sent, or the hold has ended"));
}

Result<RequestRecord> ControllerState::run_held(const Selection& streams) {
  Lock lock(mutex_);
  const Result<PendingRequest*> found = find_step(streams);
  CUACTOR_TRY(found);
  PendingRequest& item = **found;
  const auto receipt = item.receipt = std::make_shared<std::optional<RequestRecord>>();
  item.is_held = false;
  renew_hold_limit();
  wake(lock, {&item});
  await([&] { return receipt->has_value(); }, Clock::time_point::max());
  lock.lock();
  if (!*receipt) {
    return Error{ErrorCode::shut_down, "the controller was destroyed"};
  }
  return **receipt;
}

Result<RequestRecord> ControllerState::step(const Selection& streams) {
  Result<RequestRecord> stepped = run_held(streams);
  if (!stepped) {
    static_cast<void>(settle());  // A continuation may be about to send one.
    stepped = run_held(streams);
  }
  return stepped;
}

std::vector<RequestRecord> ControllerState::requests() {
  const std::scoped_lock lock(mutex_);
  std::vector<RequestRecord> requests;
  requests.reserve(log_.size());
  for (const auto& [ran, request] : log_) {
    requests.push_back(request);
  }
  return requests;
}

std::vector<RequestRecord> ControllerState::pending() {
  const std::scoped_lock lock(mutex_);
  std::vector<RequestRecord> requests;
  for (const PendingRequest* item : pending_.all()) {
    if (item->record.number != 0 && item->box != nullptr) {
      requests.push_back(item->record);
    }
  }
  return requests;
}

void ControllerState::clear() {
  audit_.clear();
  const std::scoped_lock lock(mutex_);
  log_.clear();
}

}  // namespace cuactor::detail
