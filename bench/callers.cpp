#include <algorithm>
#include <future>
#include <thread>
#include <vector>

#include "callers.hpp"

namespace cuactor::bench {

double time_per_answer(std::size_t callers, Clock::duration duration, const CallOnce& call) {
  std::atomic<bool> is_timed{false};
  std::atomic<bool> is_over{false};
  const auto count_answers = [&](std::size_t caller) {
    std::size_t answers = 0;
    while (!is_over) {
      call(caller, is_timed);
      answers += is_timed ? 1 : 0;
    }
    return answers;
  };
  std::vector<std::future<std::size_t>> threads;
  threads.reserve(callers);
  for (std::size_t caller = 0; caller < callers; ++caller) {
    threads.push_back(std::async(std::launch::async, count_answers, caller));
  }
  std::this_thread::sleep_for(duration / 6);
  const Clock::time_point start = Clock::now();
  is_timed = true;
  std::this_thread::sleep_for(duration);
  is_timed = false;
  const double time = microseconds_since(start);
  is_over = true;

  std::size_t answers = 0;
  for (std::future<std::size_t>& thread : threads) {
    answers += thread.get();
  }
  return time / static_cast<double>(std::max<std::size_t>(answers, 1));
}

}  // namespace cuactor::bench
