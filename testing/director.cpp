#include <algorithm>
#include <sstream>
#include <utility>

#include <cuactor/actors/handles/handles.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/testing/director.hpp>

namespace cuactor::detail {

using testing::RequestRecord;

namespace {

Error blocked(const Item& item, const Item& obstacle) {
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

Result<void> Director::begin() {
  if (options_.seed) {
    turns_ = &Turns::of_process();
    if (!turns_->begin(*this, options_.patience)) {
      return Error{ErrorCode::unsupported, "it has a seed, and so has another that still exists"};
    }
  }
  return {};
}

void Director::end() {
  if (birth_.is_inherited()) {
    return;
  }
  Lock lock(mutex_);
  has_ended_ = true;
  if (hold_limit_) {
    Timers::of_process().cancel(*hold_limit_);
  }
  const auto devices = std::exchange(devices_, {});  // They hold this.
  agenda_.clear();
  changed_.notify_all();
  lock.unlock();
  for (const auto& device : devices) {
    std::ranges::for_each(device->streams(), &StreamRecord::wake);
  }
  if (turns_ != nullptr) {
    turns_->end();
  }
}

std::vector<std::shared_ptr<DeviceRecord>> Director::devices() {
  const std::scoped_lock lock(mutex_);
  return devices_;
}

std::size_t Director::index_of(const DeviceRecord& device) const {
  const auto found = std::ranges::find(devices_, &device, &std::shared_ptr<DeviceRecord>::get);
  return static_cast<std::size_t>(found - devices_.begin());
}

Result<Selection> Director::select(const testing::Scope& scope) {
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

void Director::hold(const Selection& streams) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::uint64_t> generations(devices_.size());
  std::ranges::transform(devices_, generations.begin(), &DeviceRecord::generation);
  script_.hold(streams, std::move(generations));
  has_held_ = true;
  renew_hold_limit();
}

void Director::release(const Selection& streams) {
  Lock lock(mutex_);
  script_.release(streams);
  for (Item* item : agenda_.all()) {
    item->is_held = item->is_held && !streams.covers(item->record);
  }
  wake(lock, agenda_.fronts());
}

void Director::inject(Injection injection) {
  const std::scoped_lock lock(mutex_);
  script_.inject(std::move(injection));
}

void Director::finish_plans() {
  Lock lock(mutex_);
  for (Item* item : agenda_.all()) {
    if (item->fault == testing::Fault::slow_plan) {
      item->fault.reset();
    }
  }
  for (const Item* front : agenda_.fronts()) {
    start_held(front->stream());
  }
  wake(lock, agenda_.fronts());
}

void Director::renew_hold_limit() {
  Timers& timers = Timers::of_process();
  if (hold_limit_) {
    timers.cancel(*hold_limit_);
  }
  hold_limit_ = timers.add(deadline_after(options_.hold_limit), [weak = weak_from_this()] {
    if (const std::shared_ptr<Director> self = weak.lock()) {
      self->release({});
      self->finish_plans();
    }
  });
}

void Director::wake(Lock& lock, const std::vector<Item*>& items) {
  std::vector<std::shared_ptr<Intake>> streams;
  streams.reserve(items.size());
  for (const Item* item : items) {
    streams.push_back(item->stream().share());
  }
  changed_.notify_all();
  lock.unlock();
  std::ranges::for_each(streams, &Intake::wake);
}

void Director::await(const std::function<bool()>& done, Clock::time_point deadline) {
  Lane::step_aside();
  const auto is_over = [&] { return has_ended_ || done() || Clock::now() >= deadline; };
  if (turns_ != nullptr) {
    const auto ask = [&] {
      const std::scoped_lock lock(mutex_);
      return is_over();
    };
    turns_->wait(ask, deadline);
  } else {
    Lock lock(mutex_);
    changed_.wait_until(lock, deadline, is_over);
  }
}

void Director::await_senders() {
  for (const auto& device : devices()) {
    device->supervision().await_service(deadline_after(options_.hold_limit));
  }
  if (turns_ != nullptr) {
    turns_->wait([] { return true; }, Clock::time_point::max());
  } else {
    lanes_->wait_until_idle(deadline_after(options_.patience));
  }
}

Result<void> Director::settle() {
  const Clock::time_point deadline = deadline_after(options_.hold_limit);
  for (std::optional<std::uint64_t> before; Clock::now() < deadline;) {
    await([this] { return agenda_.is_quiet(); }, deadline);
    await_senders();
    const std::scoped_lock lock(mutex_);
    if (std::exchange(before, last_sent_) == last_sent_ && agenda_.is_quiet()) {
      return {};
    }
  }
  return failure(ErrorCode::deadline_exceeded, "work still goes on after {} ms (hold_limit)",
                 options_.hold_limit.count());
}

Result<Item*> Director::find_step(const Selection& streams) {
  std::optional<Error> reason;
  std::vector<const Intake*> tried;
  for (Item* item : agenda_.all()) {
    if (!item->is_held || item->is_ending() || !streams.covers(item->record) ||
        std::ranges::count(tried, item->position.stream) > 0) {
      continue;
    }
    const Item* obstacle = agenda_.obstacle(*item);
    if (obstacle == nullptr) {
      return item;
    }
    reason = reason.value_or(blocked(*item, *obstacle));
    tried.push_back(item->position.stream);
  }
  return reason.value_or(invalid("no request is held there: none was sent, or the hold has ended"));
}

Result<RequestRecord> Director::run_held(const Selection& streams) {
  Lock lock(mutex_);
  const Result<Item*> found = find_step(streams);
  CUACTOR_TRY(found);
  Item& item = **found;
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

Result<RequestRecord> Director::step(const Selection& streams) {
  Result<RequestRecord> stepped = run_held(streams);
  if (!stepped) {
    static_cast<void>(settle());  // A continuation may be about to send one.
    stepped = run_held(streams);
  }
  return stepped;
}

std::vector<RequestRecord> Director::requests() {
  const std::scoped_lock lock(mutex_);
  std::vector<RequestRecord> requests;
  requests.reserve(log_.size());
  for (const auto& [ran, request] : log_) {
    requests.push_back(request);
  }
  return requests;
}

std::vector<RequestRecord> Director::pending() {
  const std::scoped_lock lock(mutex_);
  std::vector<RequestRecord> requests;
  for (const Item* item : agenda_.all()) {
    if (item->record.number != 0 && item->box != nullptr) {
      requests.push_back(item->record);
    }
  }
  return requests;
}

void Director::clear() {
  audit_.clear();
  const std::scoped_lock lock(mutex_);
  log_.clear();
}

}  // namespace cuactor::detail
