#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>

#include <cuactor/base/async/copy_threads.hpp>
#include <cuactor/base/per_process.hpp>
#include <cuactor/base/process.hpp>

namespace cuactor::detail {

class CopyThreads {
 public:
  static CopyThreads& of_process() { return per_process<CopyThreads>(); }

  void add(CopyJob& job) {
    std::unique_lock lock(mutex_);
    queue_.push_back(&job);
    job.busy_ = true;
    if (queue_.size() > idle_ && threads_ < most_threads_) {
      try {
        std::thread(&CopyThreads::serve, this).detach();
        ++threads_;
      } catch (const std::system_error&) {
        // Where the system gives no thread at all, a slow copy is better than none.
        while (threads_ == 0 && !queue_.empty()) {
          take_step(lock);
        }
      }
    }
    lock.unlock();
    added_.notify_one();
  }

  void drop(CopyJob& job) {
    std::unique_lock lock(mutex_);
    job.dropped_ = true;
    if (queue_.remove(&job) == 0) {
      ended_.wait(lock, [&] { return !job.is_busy(); });
    }
  }

 private:
  void take_step(std::unique_lock<std::mutex>& lock) {
    // The node is kept, so that going round again cannot fail.
    std::list<CopyJob*> taken;
    taken.splice(taken.end(), queue_, queue_.begin());
    CopyJob& job = *taken.front();
    lock.unlock();
    const bool has_more = job.step_();
    lock.lock();
    if (has_more && !job.dropped_) {
      queue_.splice(queue_.end(), taken);
    } else {
      job.busy_ = false;
      ended_.notify_all();
    }
  }

  void serve() {
    name_this_thread("cuactor-copy");
    std::unique_lock lock(mutex_);
    ++idle_;
    while (added_.wait_for(lock, std::chrono::seconds(5), [this] { return !queue_.empty(); })) {
      --idle_;
      take_step(lock);
      ++idle_;
    }
    --idle_;
    --threads_;
  }

  /// More than eight gain little, since they share the memory's bandwidth.
  const unsigned most_threads_ = std::clamp(std::thread::hardware_concurrency() / 2, 2U, 8U);
  std::mutex mutex_;
  std::condition_variable added_;
  std::condition_variable ended_;
  std::list<CopyJob*> queue_;
  unsigned threads_ = 0;
  unsigned idle_ = 0;
};

CopyJob::~CopyJob() {
  if (is_busy()) {
    CopyThreads::of_process().drop(*this);
  }
}

void CopyJob::start() {
  CopyThreads::of_process().add(*this);
}

}  // namespace cuactor::detail
