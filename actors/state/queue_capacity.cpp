#include <algorithm>
#include <chrono>
#include <thread>

#include <cuactor/actors/state/queue_capacity.hpp>
#include <cuactor/base/spin.hpp>
#include <cuactor/base/status.hpp>

namespace cuactor::detail {

Result<void> check_limits(const QueueLimits& limits) {
  if (limits.requests == 0 || limits.bytes == 0) {
    return invalid("queue.{} is 0, but must be at least 1",
                   limits.requests == 0 ? "requests" : "bytes");
  }
  return {};
}

bool QueueCapacity::fits(std::size_t bytes, std::list<std::size_t>::const_iterator place) {
  QueueLoad ahead;
  for (auto waiter = waiting_.cbegin(); waiter != place; ++waiter) {
    ahead = {ahead.requests + 1, ahead.bytes + *waiter};
  }
  const auto fits_beside = [&](const QueueLoad& left) {
    const std::size_t taken = entered_.bytes - left.bytes + ahead.bytes;
    return entered_.requests - left.requests + ahead.requests < limits_.requests &&
           (bytes == 0 || taken == 0 || (bytes <= limits_.bytes && taken <= limits_.bytes - bytes));
  };
  if (fits_beside(left_)) {
    return true;
  }
  load();
  return fits_beside(left_);
}

Result<void> QueueCapacity::await(std::unique_lock<std::mutex>& lock, std::size_t bytes,
                                  const std::function<Result<void>()>& status) {
  using namespace std::chrono_literals;
  const auto place = waiting_.insert(waiting_.end(), bytes);
  const Clock::time_point start = Clock::now();
  Result<void> outcome;
  while (!fits(bytes, place) && (outcome = status())) {
    lock.unlock();
    std::this_thread::sleep_for(std::clamp<Clock::duration>((Clock::now() - start) / 8, 10us, 1ms));
    lock.lock();
  }
  waiting_.erase(place);
  return outcome;
}

Error QueueCapacity::overloaded() {
  const QueueLoad held = load();
  return failure(ErrorCode::overloaded,
                 "the queue is full, with {} of {} requests, {} of {} bytes and {} senders waiting",
                 held.requests, limits_.requests, held.bytes, limits_.bytes, waiting_.size());
}

void QueueCapacity::enter(std::size_t bytes) {
  entered_ = {entered_.requests + 1, entered_.bytes + bytes};
}

void QueueCapacity::leave(std::size_t bytes) {
  if (bytes > 0) {
    left_bytes_.fetch_add(bytes, std::memory_order_relaxed);
  }
  left_requests_.fetch_add(1, std::memory_order_relaxed);
}

QueueLoad QueueCapacity::load() {
  left_ = {left_requests_.load(std::memory_order_relaxed),
           left_bytes_.load(std::memory_order_relaxed)};
  return {entered_.requests - left_.requests, entered_.bytes - left_.bytes};
}

}  // namespace cuactor::detail
