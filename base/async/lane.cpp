#include <utility>

#include <cuactor/base/async/lane.hpp>
#include <cuactor/base/async/pacer.hpp>

namespace cuactor::detail {
namespace {

/// The lane whose continuation this thread is running, and whether it will take the next one too.
thread_local Lane* current_lane = nullptr;
thread_local bool is_runner = false;

}  // namespace

void LaneGroup::add_one() {
  const std::scoped_lock lock(mutex_);
  ++unfinished_;
}

void LaneGroup::finish_one() {
  const std::scoped_lock lock(mutex_);
  if (--unfinished_ <= waiting_) {
    changed_.notify_all();
  }
}

void LaneGroup::wait_until_idle(Clock::time_point deadline) {
  Lane::step_aside();
  const std::size_t own = current_lane != nullptr && current_lane->group_.get() == this ? 1 : 0;
  std::unique_lock lock(mutex_);
  waiting_ += own;
  changed_.wait_until(lock, deadline, [&] { return unfinished_ == own * waiting_; });
  waiting_ -= own;
}

std::shared_ptr<Lane> Lane::make_stray() {
  return std::make_shared<Lane>(current_lane == nullptr ? nullptr : current_lane->group_);
}

bool Lane::is_free() const {
  const std::scoped_lock lock(mutex_);
  return !has_runner_;
}

void Lane::post(Task task) {
  if (group_) {
    group_->add_one();
  }
  std::unique_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  if (!std::exchange(has_runner_, true)) {
    lock.unlock();
    start_runner();
  }
}

void Lane::step_aside() {
  if (std::exchange(is_runner, false)) {
    std::unique_lock lock(current_lane->mutex_);
    current_lane->has_runner_ = !current_lane->tasks_.empty();
    if (current_lane->has_runner_) {
      lock.unlock();
      current_lane->start_runner();
    }
  }
}

void Lane::start_runner() {
  Pacer::post_in_turn(
      Workers::for_continuations(), [self = shared_from_this()] { self->run(); }, Pacer::active());
}

void Lane::run() {
  current_lane = this;
  is_runner = true;
  std::unique_lock lock(mutex_);
  while (is_runner && !tasks_.empty()) {
    {
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
    if (group_) {
      group_->finish_one();
    }
    lock.lock();
  }
  if (std::exchange(is_runner, false)) {
    has_runner_ = false;
  }
  current_lane = nullptr;
}

}  // namespace cuactor::detail
