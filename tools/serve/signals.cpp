#include <csignal>
#include <cstdlib>
#include <utility>

#include <pthread.h>

#include "signals.hpp"

namespace serve {
namespace {

sigset_t awaited_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) {
    sigaddset(&signals, number);
  }
  return signals;
}

}  // namespace

Signals::Signals() {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const sigset_t signals = awaited_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  listener_ = std::thread([this] { listen(); });
}

Signals::~Signals() {
  is_ending_ = true;
  pthread_kill(listener_.native_handle(), SIGHUP);
  listener_.join();
}

void Signals::wait_for(std::chrono::milliseconds time) {
  std::unique_lock lock(mutex_);
  signalled_.wait_for(lock, time, [this] { return std::exchange(has_news_, false); });
}

void Signals::listen() {
  using Clock = std::chrono::steady_clock;
  const sigset_t signals = awaited_signals();
  Clock::time_point first_stop;
  for (int number = 0; sigwait(&signals, &number) == 0 && !is_ending_;) {
    if (number == SIGHUP) {
      has_hangup_ = true;
    } else if (!asks_to_stop_.exchange(true)) {
      first_stop = Clock::now();
    } else if (number == SIGINT && Clock::now() - first_stop > std::chrono::seconds(1)) {
      // A second Ctrl-C. A quicker one is an echo, from a wrapper that passes signals on. Workers
      // end with their parent.
      std::_Exit(128 + SIGINT);
    }
    const std::scoped_lock lock(mutex_);
    has_news_ = true;
    signalled_.notify_one();
  }
}

}  // namespace serve
