#include <utility>

#include <cuactor/base/status.hpp>
#include <cuactor/messages/request/box.hpp>
#include <cuactor/messages/request/ticket.hpp>

namespace cuactor::detail {

Ticket::Ticket(Box& box, SendOptions options, std::shared_ptr<Intake> stream)
    : options_(std::move(options)), stream_(std::move(stream)), box_(&box) {}

std::shared_ptr<Ticket> Ticket::issue(Box& box, const SendOptions& options,
                                      std::shared_ptr<Intake> stream) {
  auto ticket = std::make_shared<Ticket>(box, options, std::move(stream));
  const auto look = [weak = std::weak_ptr(ticket)] {
    if (const auto self = weak.lock()) {
      self->withdraw_if_due();
    }
  };
  if (options.deadline) {
    ticket->timer_ = Timers::of_process().add(*options.deadline, look);
  }
  if (options.stop.stop_possible()) {
    ticket->on_stop_.emplace(options.stop, look);
  }
  return ticket;
}

Result<void> Ticket::status() const {
  if (options_.stop.stop_requested()) {
    return Error{ErrorCode::cancelled, "it was cancelled before it started"};
  }
  if (options_.deadline && Clock::now() >= *options_.deadline) {
    return Error{ErrorCode::deadline_exceeded, "its deadline passed before it started"};
  }
  return {};
}

Result<void> Ticket::claim() {
  const std::scoped_lock lock(mutex_);
  if (verdict_ && !claimed_) {
    verdict_ = status();
    claimed_ = verdict_.has_value();
  }
  return verdict_;
}

void Ticket::unclaim() {
  {
    const std::scoped_lock lock(mutex_);
    claimed_ = false;
  }
  withdraw_if_due();
}

void Ticket::close() {
  {
    const std::scoped_lock lock(mutex_);
    box_ = nullptr;
  }
  on_stop_.reset();
  if (timer_) {
    Timers::of_process().cancel(*timer_);
  }
}

void Ticket::withdraw_if_due() {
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
