#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace cuactor::test {

/// Stands in for work that must not run on two threads at once.
class RunCounter {
 public:
  void run_for(std::chrono::milliseconds time) {
    overlaps_ += running_++ > 0 ? 1 : 0;
    std::this_thread::sleep_for(time);
    --running_;
    ++runs_;
  }

  [[nodiscard]] int runs() const { return runs_; }
  /// How many runs began during another.
  [[nodiscard]] int overlaps() const { return overlaps_; }

 private:
  std::atomic<int> running_{0};
  std::atomic<int> runs_{0};
  std::atomic<int> overlaps_{0};
};

}  // namespace cuactor::test
