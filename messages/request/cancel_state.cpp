#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/cancel_state.hpp>

namespace cuactor::detail {

CancelState::CancelState(Box& box, SendOptions options, std::shared_ptr<SubmitQueue> stream)
    : options_(std::move(options)), stream_(std::move(stream)), box_(&box) {}

std::shared_ptr<CancelState> CancelState::issue(Box& box, const SendOptions& options,
                                                std::shared_ptr<SubmitQueue> stream) {
  auto cancel_state = std::make_shared<CancelState>(box, options, std::move(stream));
  const auto look = [weak = std::weak_ptr(cancel_state)] {
    if (const auto self = weak.lock()) {
      self->withdraw_if_due();
    }
  };
  if (options.deadline) {
    cancel_state->timer_ = Timers::of_process().add(*options.deadline, look);
  }
  if (options.stop.stop_possible()) {
    cancel_state->on_stop_.emplace(options.stop, look);
  }
  return cancel_state;
}

Result<void> CancelState::status() const {
  if (options_.stop.stop_requested()) {
    return Error{ErrorCode::cancelled, "it was cancelled before it started"};
  }
  if (options_.deadline && Clock::now() >= *options_.deadline) {
    return Error{ErrorCode::deadline_exceeded, "its deadline passed before it started"};
  }
  return {};
}

Result<void> CancelState::claim() {
  const std::scoped_lock lock(mutex_);
  if (verdict_ && !claimed_) {
    verdict_ = status();
    claimed_ = verdict_.has_value();
  }
  return verdict_;
}

void CancelState::unclaim() {
  {
    const std::scoped_lock lock(mutex_);
    claimed_ = false;
  }
  withdraw_if_due();
}

void CancelState::close() {
  {
    const std::scoped_lock lock(mutex_);
    box_ = nullptr;
  }
  on_stop_.reset();
  if (timer_) {
    Timers::of_process().cancel(*timer_);
  }
}

void CancelState::withdraw_if_due() {
  {
    const std::scoped_lock lock(mutex_);
    if (box_ == nullptr || claimed_) {
      return;
    }
    if (verdict_) {
      verdict_ = status();
    }
    if (verdict_) {
      return;
    }
    std::exchange(box_, nullptr)->withdraw(verdict_.error());
  }
  stream_->wake();  // It may be waiting for this request's plan.
}

}  // namespace cuactor::detail
