#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <thread>

#include <cuactor/base/async/scheduler_hook.hpp>
#include <cuactor/base/fork_guard.hpp>

namespace cuactor::detail {

/// The scheduler. It lets one thing run at a time: the application, a task such as a continuation,
/// or a request. Tasks go first, then a waiter whose wait is over, and only then a request. So what
/// has been sent when a request is chosen does not depend on the timing of threads.
class SeededScheduler final : public SchedulerHook {
 public:
  /// Where requests come from.
  class Source {
   public:
    virtual ~Source() = default;
    /// Runs one until it has settled, if any can run.
    virtual bool run_one() = 0;
    /// Whether work is to go on with nobody waiting.
    virtual bool is_closed() = 0;
  };

  static SeededScheduler& of_process();

  /// Whether it was not in use. The source lasts until `end`.
  bool begin(Source& source, std::chrono::milliseconds patience);
  void end();

  void wait(const std::function<bool()>& done, Clock::time_point deadline) override;
  void poll() override;
  /// Notes that the application is still going. It takes no lock.
  void note_send();
  /// For a task that is about to block in the runtime.
  void give_up_turn();

 private:
  struct Waiter {
    /// Null for a poll.
    const std::function<bool()>* done;
    Clock::time_point deadline;
    /// Zero for a thread of the application's.
    std::uint64_t task;
    std::uint64_t round;
    bool released = false;
  };
  struct Deferred {
    ThreadPool* pool;
    Task task;
  };
  using Lock = std::unique_lock<std::mutex>;

  void post(ThreadPool& pool, Task task) override;
  void await(const std::function<bool()>* done, Clock::time_point deadline);
  /// These need the lock, and say whether they got anywhere.
  bool take_turn(Lock& lock);
  bool release_waiter(bool of_task);
  bool start_task();
  void give_turn_to(std::uint64_t task);

  ForkGuard fork_guard_;
  std::atomic<Clock::time_point> last_seen_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread conductor_;
  /// Null from the start of `end`.
  Source* source_ = nullptr;
  bool in_use_ = false;
  std::chrono::duration<double> patience_{};
  std::list<Waiter*> waiters_;
  /// The calls of `run_one`, and whether the last found nothing.
  std::uint64_t round_ = 0;
  bool is_idle_ = false;
  std::uint64_t last_task_ = 0;
  /// Zero for none.
  std::uint64_t running_task_ = 0;
  Clock::time_point running_since_;

  /// No other lock is taken under this one, since tasks are posted under many.
  std::mutex deferred_mutex_;
  bool is_deferring_ = false;
  std::deque<Deferred> deferred_;
};

}  // namespace cuactor::detail
