#include <algorithm>
#include <utility>

#include <cuactor/base/per_process.hpp>
#include <cuactor/base/process.hpp>
#include <cuactor/base/shortage.hpp>
#include <cuactor/testing/seeded_scheduler.hpp>

namespace cuactor::detail {
namespace {

/// A wait can also end through what takes no turn, such as a deadline or another thread.
constexpr std::chrono::milliseconds tick{1};

thread_local std::uint64_t own_task = 0;

}  // namespace

SeededScheduler& SeededScheduler::of_process() {
  return per_process<SeededScheduler>();
}

bool SeededScheduler::begin(Source& source, std::chrono::milliseconds patience) {
  const std::scoped_lock lock(mutex_, deferred_mutex_);
  if (in_use_) {
    return false;
  }
  const auto conduct = [this] {
    name_this_thread("cuactor-turns");
    for (Lock held(mutex_); source_ != nullptr;) {
      if (!take_turn(held)) {
        changed_.wait_for(held, tick);
      }
    }
  };
  retry_shortage([&] {
    return catch_refused_thread([&] { conductor_ = std::thread(conduct); });
  }).value();
  in_use_ = is_deferring_ = true;
  source_ = &source;
  patience_ = patience;
  running_task_ = 0;
  last_seen_ = Clock::now();
  current = this;
  return true;
}

void SeededScheduler::end() {
  current = nullptr;
  std::unique_lock deferring(deferred_mutex_);
  is_deferring_ = false;
  std::deque<Deferred> left = std::exchange(deferred_, {});
  deferring.unlock();
  for (Deferred& deferred : left) {
    deferred.pool->post(std::move(deferred.task));
  }
  Lock lock(mutex_);
  source_ = nullptr;
  changed_.notify_all();
  lock.unlock();
  conductor_.join();
  lock.lock();
  in_use_ = false;
}

void SeededScheduler::post(ThreadPool& pool, Task task) {
  if (!fork_guard_.is_inherited()) {
    if (const std::scoped_lock lock(deferred_mutex_); is_deferring_) {
      deferred_.push_back({&pool, std::move(task)});
      return;
    }
  }
  pool.post(std::move(task));
}

void SeededScheduler::wait(const std::function<bool()>& done, Clock::time_point deadline) {
  await(&done, deadline);
}

void SeededScheduler::poll() {
  await(nullptr, Clock::now());
}

void SeededScheduler::note_send() {
  if (own_task == 0) {
    last_seen_ = Clock::now();
  }
}

void SeededScheduler::give_up_turn() {
  const std::scoped_lock lock(mutex_);
  if (running_task_ == own_task) {
    give_turn_to(0);
  }
}

void SeededScheduler::await(const std::function<bool()>* done, Clock::time_point deadline) {
  if (fork_guard_.is_inherited()) {
    return;
  }
  Lock lock(mutex_);
  Waiter waiter{done, deadline, own_task, round_};
  const auto place = waiters_.insert(waiters_.end(), &waiter);
  give_turn_to(running_task_ == own_task ? 0 : running_task_);
  const auto is_over = [&] { return waiter.released || source_ == nullptr; };
  if (deadline == Clock::time_point::max()) {
    changed_.wait(lock, is_over);
  } else {
    changed_.wait_until(lock, deadline_after(deadline - Clock::now() + patience_), is_over);
  }
  waiters_.erase(place);
  note_send();
}

bool SeededScheduler::take_turn(Lock& lock) {
  const Clock::time_point now = Clock::now();
  if (running_task_ != 0 && now - running_since_ < patience_) {
    return false;
  }
  const bool is_awaited = std::ranges::any_of(
      waiters_, [](const Waiter* waiter) { return waiter->task == 0 && !waiter->released; });
  if (!is_awaited && now - last_seen_.load() < patience_ && !source_->is_closed()) {
    return false;
  }
  if (release_waiter(true) || start_task() || release_waiter(false)) {
    return true;
  }
  Source& source = *source_;
  lock.unlock();
  const bool ran = source.run_one();
  lock.lock();
  ++round_;
  is_idle_ = !ran;
  return ran || release_waiter(true) || release_waiter(false);
}

bool SeededScheduler::release_waiter(bool of_task) {
  const auto is_due = [&](const Waiter* waiter) {
    if (waiter->released || (waiter->task != 0) != of_task) {
      return false;
    }
    const bool had_round = round_ > waiter->round;
    return waiter->done == nullptr
               ? had_round
               : (*waiter->done)() || (had_round && is_idle_ && Clock::now() >= waiter->deadline);
  };
  const auto due = std::ranges::find_if(waiters_, is_due);
  if (due == waiters_.end()) {
    return false;
  }
  (*due)->released = true;
  if (!of_task) {
    last_seen_ = Clock::now();
  }
  give_turn_to((*due)->task);
  return true;
}

bool SeededScheduler::start_task() {
  std::unique_lock deferring(deferred_mutex_);
  if (deferred_.empty()) {
    return false;
  }
  Deferred next = std::move(deferred_.front());
  deferred_.pop_front();
  deferring.unlock();
  give_turn_to(++last_task_);
  next.pool->post([this, number = last_task_, task = std::move(next.task)]() mutable {
    own_task = number;
    {
      Task last = std::move(task);  // What it holds is dropped within its turn.
      last();
    }
    give_up_turn();
    own_task = 0;
  });
  return true;
}

void SeededScheduler::give_turn_to(std::uint64_t task) {
  if (std::exchange(running_task_, task) != task) {
    running_since_ = Clock::now();
  }
  changed_.notify_all();
}

}  // namespace cuactor::detail
