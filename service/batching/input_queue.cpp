#include <utility>

#include <cuactor/actors/state/full_queue.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/service/batching/input_queue.hpp>

namespace cuactor::detail {

InputQueue::InputQueue(DeviceRecord& device, const BatchPolicy& policy, BatchCounters& counters,
                       std::shared_ptr<Wakeup> actor)
    : device_(&device),
      policy_(&policy),
      counters_(&counters),
      actor_(std::move(actor)),
      capacity_(std::make_shared<QueueCapacity>(policy.queue)) {}

Result<bool> InputQueue::enter(const std::shared_ptr<BatchInput>& input, WhenFull when_full,
                               bool may_be_lone) {
  const Clock::time_point due = deadline_after(policy_->max_delay);
  std::unique_lock lock(mutex_);
  if (phase_ == Phase::open && input->traits().is_bounded &&
      !capacity_->fits(input->traits().bytes)) {
    CUACTOR_TRY(make_room(lock, *input, when_full));
  }
  if (phase_ != Phase::open) {
    return reason_;
  }
  const bool is_lone = may_be_lone && !lone_kind_ && capacity_->load().requests == 0;
  if (is_lone) {
    lone_kind_ = input->traits().kind;
  } else {
    arrivals_.push_back(input);
  }
  capacity_->enter(input->traits().bytes);
  input->enter({.number = ++entered_,
                .due = due,
                .room = capacity_,
                .actor = actor_,
                .has_withdrawals = has_withdrawals_});
  return is_lone;
}

Result<void> InputQueue::make_room(std::unique_lock<std::mutex>& lock, const BatchInput& input,
                                   WhenFull when_full) {
  // No input leaves until a restart's hooks have returned.
  if (when_full == WhenFull::refuse || !may_wait_for_room() || device_->recovery().is_in_hook()) {
    const Error refusal = policy_->when_full.empty()
                              ? capacity_->overloaded()
                              : Error{ErrorCode::overloaded, policy_->when_full};
    let_work_advance(lock);
    lock.unlock();
    counters_->count_refusal();
    return refusal;
  }
  return capacity_->await(lock, input.traits().bytes, [&] {
    let_work_advance(lock);
    return phase_ == Phase::open ? input.status() : reason_;
  });
}

void InputQueue::end_lone(const std::shared_ptr<BatchInput>& put_back) {
  std::unique_lock lock(mutex_);
  lone_kind_.reset();
  if (put_back) {
    arrivals_.push_back(put_back);
  }
  const bool concerns_actor = put_back || phase_ != Phase::open || capacity_->load().requests > 0;
  lock.unlock();
  if (concerns_actor) {
    actor_->notify();
  }
}

InputQueue::News InputQueue::take() {
  const std::scoped_lock lock(mutex_);
  return {phase_, std::exchange(arrivals_, {}), lone_kind_, has_withdrawals_->exchange(false)};
}

void InputQueue::close(Phase phase, Error reason) {
  const std::scoped_lock lock(mutex_);
  if (phase > phase_) {
    phase_ = phase;
    reason_ = std::move(reason);
  }
}

Error InputQueue::reason() const {
  const std::scoped_lock lock(mutex_);
  return reason_;
}

QueueLoad InputQueue::load() {
  const std::scoped_lock lock(mutex_);
  return capacity_->load();
}

}  // namespace cuactor::detail
