#pragma once

#include <atomic>
#include <functional>
#include <utility>

namespace cuactor::detail {

/// Work on host memory for the process's few copy threads, which end when they are idle. The jobs
/// of all streams take turns, so a step must be short and must neither wait nor throw.
class CopyJob {
 public:
  /// `step` says whether another is to follow.
  explicit CopyJob(std::function<bool()> step) : step_(std::move(step)) {}
  CopyJob(const CopyJob&) = delete;
  CopyJob& operator=(const CopyJob&) = delete;
  /// Drops the steps that have not begun, and waits for the end of one that has.
  ~CopyJob();

  /// Only while it is not busy.
  void start();
  /// Once this is false, no thread touches the job or its memory.
  [[nodiscard]] bool is_busy() const { return busy_.load(std::memory_order_acquire); }

 private:
  friend class CopyThreads;

  std::function<bool()> step_;
  std::atomic<bool> busy_{false};
  /// Under the threads' lock.
  bool dropped_ = false;
};

}  // namespace cuactor::detail
