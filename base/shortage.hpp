#pragma once

// A container limits its threads, descriptors, address space and processes, and whatever else runs
// in it can use them up for a moment. So a refusal is `resource_exhausted`, which names the limit,
// and is tried again for a while before anybody is told.

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <new>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include <cuactor/base/result.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// How long a caller waits for a shortage to end.
inline constexpr std::chrono::seconds shortage_patience{2};

/// The error of a system call: `resource_exhausted` if a limit is the cause, else `device_error`.
Error system_failure(std::string_view what, int number = errno);

/// The loader and the CUDA driver do not say when a limit is why they failed. So this asks for a
/// descriptor, some address space and a thread. If one is refused, it gives `error` as a shortage.
Error blame_shortage(Error error);

template <class T>
bool is_shortage(const Result<T>& result) {
  return !result && result.error().code == ErrorCode::resource_exhausted;
}

/// Calls `attempt`, and gives its failure to `blame_shortage`. A driver can take longer to fail
/// than a shortage lasts, so if none is found, there is a second attempt.
template <class Attempt>
auto attempt_blaming_shortage(const Attempt& attempt) -> decltype(attempt()) {
  for (bool is_last = false;; is_last = true) {
    auto result = attempt();
    if (result || result.error().code == ErrorCode::invalid_argument) {
      return result;
    }
    Error blamed = blame_shortage(result.error());
    if (is_last || blamed.code == ErrorCode::resource_exhausted) {
      return blamed;
    }
  }
}

/// Pauses between attempts, each twice as long as the one before.
class Backoff {
 public:
  /// These suit a shortage.
  Backoff() = default;
  constexpr Backoff(Clock::duration first, Clock::duration longest)
      : next_(first), longest_(longest) {}

  Clock::duration next() { return std::exchange(next_, std::min(2 * next_, longest_)); }

 private:
  Clock::duration next_ = std::chrono::milliseconds(1);
  Clock::duration longest_ = std::chrono::milliseconds(50);
};

/// Calls `attempt` until its result is no shortage, or `goes_on(error)` is false.
template <class Attempt, class GoesOn>
auto retry_shortage(const Attempt& attempt, const GoesOn& goes_on) -> decltype(attempt()) {
  for (Backoff backoff;; std::this_thread::sleep_for(backoff.next())) {
    auto result = attempt();
    if (!is_shortage(result) || !goes_on(result.error())) {
      return result;
    }
  }
}

/// The same, for up to `shortage_patience`.
template <class Attempt>
auto retry_shortage(const Attempt& attempt) -> decltype(attempt()) {
  const Clock::time_point end = Clock::now() + shortage_patience;
  return retry_shortage(attempt, [end](const Error& /*refusal*/) { return Clock::now() < end; });
}

/// Calls `start`, which starts a thread or throws as `std::thread` does.
template <class Start>
Result<void> catch_refused_thread(const Start& start) {
  try {
    start();
    return {};
  } catch (const std::system_error& refusal) {
    return system_failure("a thread cannot be started", refusal.code().value());
  } catch (const std::bad_alloc&) {
    return system_failure("a thread cannot be started", ENOMEM);
  }
}

template <class Function>
Result<void> start_detached_thread(const Function& function) {
  return catch_refused_thread([&] { std::thread(function).detach(); });
}

}  // namespace cuactor::detail
