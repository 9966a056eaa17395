#include <utility>

#include <cuactor/actors/state/shared_turn.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/async/timers.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/stalling_call.hpp>

namespace cuactor::detail {
namespace {

/// For the length of a visit, a guest may wait for no more than the actor may.
class GuestRole {
 public:
  GuestRole() = default;
  GuestRole(const GuestRole&) = delete;
  GuestRole& operator=(const GuestRole&) = delete;
  ~GuestRole() { thread_role = own_; }

 private:
  ThreadRole own_ = std::exchange(thread_role, ThreadRole::stream_actor);
};

}  // namespace

void SharedTurn::offer(Driver& driver, Wakeup& wakeup) {
  const std::scoped_lock visits(mutex_);
  const std::scoped_lock wakes(waking_);
  driver_ = &driver;
  wakeup_ = &wakeup;
  ++offers_;
  state_ = State::idle;
}

void SharedTurn::reclaim() {
  if (is_offered()) {
    const std::scoped_lock visits(mutex_);
    const std::scoped_lock wakes(waking_);
    driver_ = nullptr;
    wakeup_ = nullptr;
    state_ = State::reclaimed;
  }
}

bool SharedTurn::has_unwatched() const {
  return state_ == State::unwatched && !fork_guard_.is_inherited();
}

// An actor that has been notified has work waiting, which a guest's request must not overtake.
bool SharedTurn::admits_guests() const {
  return driver_ != nullptr && wakeup_->is_asleep() && !StallingCall::is_under_way() &&
         !process_is_exiting();
}

SharedTurn::Visit SharedTurn::try_to_visit() {
  if (thread_role == ThreadRole::stream_actor) {
    return {};
  }
  Visit visit(mutex_, std::try_to_lock);
  return visit && admits_guests() ? std::move(visit) : Visit{};
}

void SharedTurn::launch(Visit /*visit*/, Queued& request) {
  const GuestRole role;
  end_visit(driver_->launch_as_guest(request), false);
}

bool SharedTurn::poll() {
  if (thread_role == ThreadRole::stream_actor) {
    hand_back();
    return false;
  }
  return poll_once(true);
}

void SharedTurn::poll_as_dependency() {
  poll_once(false);
}

bool SharedTurn::poll_once(bool with_dependencies) {
  if (!has_unwatched()) {
    return false;
  }
  const Visit visit(mutex_, std::try_to_lock);
  if (!visit) {
    return true;
  }
  if (!admits_guests()) {
    hand_back();
    return false;
  }
  const GuestRole role;
  return end_visit(driver_->poll_as_guest(with_dependencies), true);
}

bool SharedTurn::end_visit(Left left, bool has_polled) {
  if (left == Left::for_actor) {
    wakeup_->notify();
    return false;
  }
  if (left == Left::nothing) {
    state_ = State::idle;
    return false;
  }
  if (has_polled || state_ == State::idle) {
    grace_ends_ = Clock::now() + grace;
  }
  state_ = State::unwatched;
  set_timer();
  return true;
}

void SharedTurn::hand_back() {
  if (has_unwatched()) {
    if (const std::scoped_lock lock(waking_); wakeup_ != nullptr) {
      wakeup_->notify();
    }
  }
}

// The timer is set after the launch, while the device works, and is never taken back. So its cost
// is not added to the request's time, and requests in quick succession share one.
void SharedTurn::set_timer() {
  if (!has_timer_.exchange(true)) {
    Timers::of_process().add(grace_ends_, [self = shared_from_this()] { self->check_grace(); });
  }
}

void SharedTurn::check_grace() {
  has_timer_ = false;  // First, so that a guest who comes after the test below sets its own.
  if (!has_unwatched()) {
    return;
  }
  if (Clock::now() < grace_ends_.load()) {
    set_timer();
  } else {
    hand_back();
  }
}

}  // namespace cuactor::detail
