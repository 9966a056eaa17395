#include <utility>

#include <cuactor/messages/request/cancel_state.hpp>

namespace cuactor::detail {

CancelState::CancelState(SendOptions options, Wording wording)
    : options_(std::move(options)), wording_(wording) {}

CancelState::~CancelState() {
  close();
}

void CancelState::watch() {
  const auto look = [weak = weak_from_this()] {
    if (const auto self = weak.lock()) {
      self->withdraw_if_due();
    }
  };
  if (options_.deadline) {
    timer_ = Timers::of_process().add(*options_.deadline, look);
  }
  if (options_.stop.stop_possible()) {
    on_stop_.emplace(options_.stop, look);
  }
}

Result<void> CancelState::status() const {
  if (options_.stop.stop_requested()) {
    return Error{ErrorCode::cancelled, wording_.cancelled};
  }
  if (options_.deadline && Clock::now() >= *options_.deadline) {
    return Error{ErrorCode::deadline_exceeded, wording_.expired};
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

bool CancelState::withdraw(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (closed_ || claimed_) {
    return false;
  }
  closed_ = true;
  if (verdict_) {
    verdict_ = error;
  }
  settle_withdrawn(verdict_.error());
  return true;
}

void CancelState::close() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  on_stop_.reset();
  if (const auto timer = std::exchange(timer_, std::nullopt)) {
    Timers::of_process().cancel(*timer);
  }
}

void CancelState::withdraw_if_due() {
  if (const Result<void> verdict = status(); !verdict && withdraw(verdict.error())) {
    wake_actor();
  }
}

}  // namespace cuactor::detail
