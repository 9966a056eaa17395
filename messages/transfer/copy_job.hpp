#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include <cuactor/base/async/thread_pool.hpp>

namespace cuactor::detail {

/// Work on host memory, in steps that must not throw. In `ThreadPool::for_copies` the jobs of all
/// streams take turns, so there a step must be short and must not wait.
class CopyJob {
 public:
  /// `step` says whether another is to follow.
  explicit CopyJob(std::function<bool()> step, ThreadPool& pool = ThreadPool::for_copies());
  CopyJob(const CopyJob&) = delete;
  CopyJob& operator=(const CopyJob&) = delete;
  /// Drops the steps that have not begun, and waits for the end of one that has.
  ~CopyJob();

  /// Only while it is not busy.
  void start();
  /// Once this is false, no thread touches the job's memory.
  [[nodiscard]] bool is_busy() const { return state_->busy.load(std::memory_order_acquire); }

 private:
  /// It outlives the job while a step is queued.
  struct State {
    std::atomic<bool> busy{false};
    std::atomic<bool> dropped{false};
    /// Held during a step.
    std::mutex mutex;
    std::function<bool()> step;
    ThreadPool* pool = nullptr;
  };

  static void post_step(const std::shared_ptr<State>& state);
  /// Says whether another is to follow.
  static bool take_step(State& state);

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace cuactor::detail
