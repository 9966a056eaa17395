#include <algorithm>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include <cuactor/base/async/thread_pool.hpp>
#include <cuactor/base/async/thread_role.hpp>
#include <cuactor/base/per_process.hpp>
#include <cuactor/base/process.hpp>

namespace cuactor::detail {

ThreadPool& ThreadPool::for_continuations() {
  return per_process<ThreadPool, struct ForContinuations>(+"cuactor-then");
}

ThreadPool& ThreadPool::for_devices() {
  return per_process<ThreadPool, struct ForDevices>(+"cuactor-build");
}

ThreadPool& ThreadPool::for_copies() {
  // More than eight gain little, since they share the memory's bandwidth.
  static const unsigned most = std::clamp(std::thread::hardware_concurrency() / 2, 2U, 8U);
  return per_process<ThreadPool, struct ForCopies>(+"cuactor-copy", most);
}

void ThreadPool::post(Task task) {
  while (!try_post_from(task)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

bool ThreadPool::try_post(Task task) {
  return try_post_from(task);
}

bool ThreadPool::try_post_from(Task& task) {
  std::unique_lock lock(mutex_);
  if (idle_ <= tasks_.size() && threads_ < most_threads_ && !start_thread() && threads_ == 0) {
    return false;
  }
  tasks_.push_back(std::move(task));
  lock.unlock();
  posted_.notify_one();
  return true;
}

bool ThreadPool::start_thread() {
  try {
    std::thread([this] { run(); }).detach();
  } catch (const std::system_error&) {
    return false;
  }
  ++threads_;
  return true;
}

void ThreadPool::run() {
  name_this_thread(name_);
  std::unique_lock lock(mutex_);
  for (;;) {
    ++idle_;
    const bool found =
        posted_.wait_for(lock, std::chrono::seconds(5), [this] { return !tasks_.empty(); });
    --idle_;
    if (!found) {
      --threads_;
      return;
    }
    {
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      thread_role = ThreadRole::borrowed;
      task();
    }
    lock.lock();
  }
}

}  // namespace cuactor::detail
