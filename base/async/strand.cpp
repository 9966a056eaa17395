#include <utility>

#include <cuactor/base/async/scheduler_hook.hpp>
#include <cuactor/base/async/strand.hpp>

namespace cuactor::detail {
namespace {

/// The strand whose continuation this thread is running, and whether it will take the next one too.
thread_local Strand* current_strand = nullptr;
thread_local bool is_runner = false;

}  // namespace

void Strand::wait_until_idle(Gate& gate, Clock::time_point deadline) {
  step_aside();
  if (current_strand != nullptr && current_strand->gate_.get() == &gate) {
    gate.wait_for_others(deadline);
  } else {
    gate.wait_until_empty(deadline);
  }
}

std::shared_ptr<Strand> Strand::make_stray() {
  return std::make_shared<Strand>(current_strand == nullptr ? nullptr : current_strand->gate_);
}

void Strand::post(Task task) {
  if (gate_) {
    gate_->enter();
  }
  std::unique_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  if (!std::exchange(has_runner_, true)) {
    lock.unlock();
    start_runner();
  }
}

void Strand::step_aside() {
  if (std::exchange(is_runner, false)) {
    std::unique_lock lock(current_strand->mutex_);
    current_strand->has_runner_ = !current_strand->tasks_.empty();
    if (current_strand->has_runner_) {
      lock.unlock();
      current_strand->start_runner();
    }
  }
}

void Strand::start_runner() {
  SchedulerHook::post_in_turn(
      ThreadPool::for_continuations(), [self = shared_from_this()] { self->run(); },
      SchedulerHook::active());
}

void Strand::run() {
  current_strand = this;
  is_runner = true;
  std::unique_lock lock(mutex_);
  while (is_runner && !tasks_.empty()) {
    {
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
    if (gate_) {
      gate_->leave();
    }
    lock.lock();
  }
  if (std::exchange(is_runner, false)) {
    has_runner_ = false;
  }
  current_strand = nullptr;
}

}  // namespace cuactor::detail
