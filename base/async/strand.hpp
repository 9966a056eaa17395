#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include <cuactor/base/async/future_state.hpp>
#include <cuactor/base/spin.hpp>

namespace cuactor::detail {

/// Counts the continuations of one runtime's strands, for its shutdown. Thread-safe.
class StrandGroup {
 public:
  /// Waits until none is queued or running. A continuation that calls this waits neither for itself
  /// nor for others that do the same.
  void wait_until_idle(Clock::time_point deadline);

 private:
  friend Strand;
  void add_one();
  void finish_one();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t unfinished_ = 0;
  std::size_t waiting_ = 0;
};

/// Runs one stream's continuations in order, on a borrowed thread. So a slow one delays no other
/// stream, and a burst of them needs one thread. Thread-safe.
class Strand : public std::enable_shared_from_this<Strand> {
 public:
  /// `group` may be null.
  explicit Strand(std::shared_ptr<StrandGroup> group) : group_(std::move(group)) {}
  /// For a future that belongs to no stream. It joins the group of the continuation, if any, that
  /// this thread is running.
  static std::shared_ptr<Strand> make_stray();

  void post(Task task);
  /// Whether a continuation that is posted now would start at once.
  [[nodiscard]] bool is_free() const;
  [[nodiscard]] bool is_inherited() const { return fork_guard_.is_inherited(); }

  /// To be called before a thread blocks. If the thread is running a continuation, the strand goes
  /// on without it, since what it waits for may be queued behind it.
  static void step_aside();

 private:
  friend StrandGroup;
  void start_runner();
  void run();

  ForkGuard fork_guard_;
  std::shared_ptr<StrandGroup> group_;
  mutable std::mutex mutex_;
  std::deque<Task> tasks_;
  bool has_runner_ = false;
};

}  // namespace cuactor::detail
