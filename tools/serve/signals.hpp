#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace serve {

/// Turns SIGTERM, SIGINT and SIGHUP into flags that the main thread can wait for. Make it before
/// any other thread, since threads inherit which signals are blocked.
class Signals {
 public:
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  [[nodiscard]] bool asks_to_stop() const { return asks_to_stop_; }
  /// Whether there was a SIGHUP since the last call.
  bool take_hangup() { return has_hangup_.exchange(false); }
  /// Returns early on a signal.
  void wait_for(std::chrono::milliseconds time);

 private:
  void listen();

  std::atomic<bool> asks_to_stop_{false};
  std::atomic<bool> has_hangup_{false};
  std::atomic<bool> is_ending_{false};
  std::mutex mutex_;
  std::condition_variable signalled_;
  bool has_news_ = false;
  std::thread listener_;
};

}  // namespace serve
