#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include <cuactor/base/async/future_source.hpp>
#include <cuactor/base/async/future_state.hpp>
#include <cuactor/base/gate.hpp>

namespace cuactor::detail {

/// Runs one stream's continuations in order, on a borrowed thread. So a slow one delays no other
/// stream, and a burst of them needs one thread. Thread-safe.
class Strand : public std::enable_shared_from_this<Strand> {
 public:
  /// Each continuation is inside `gate`, if there is one, from `post` until it has returned.
  /// `source`, if there is one, is the stream that the strand's futures wait for.
  explicit Strand(std::shared_ptr<Gate> gate, std::shared_ptr<FutureSource> source = nullptr)
      : gate_(std::move(gate)), source_(std::move(source)) {}
  /// For a future that belongs to no stream. It shares the gate of the continuation, if any, that
  /// this thread is running.
  static std::shared_ptr<Strand> make_stray();

  void post(Task task);
  [[nodiscard]] const std::shared_ptr<FutureSource>& source() const { return source_; }
  [[nodiscard]] bool is_inherited() const { return fork_guard_.is_inherited(); }

  /// To be called before a thread blocks. If the thread is running a continuation, the strand goes
  /// on without it, since what it waits for may be queued behind it.
  static void step_aside();

  /// Waits until no continuation of that gate is queued or running, but for those that call this.
  static void wait_until_idle(Gate& gate, Clock::time_point deadline);

 private:
  void start_runner();
  void run();

  ForkGuard fork_guard_;
  std::shared_ptr<Gate> gate_;
  std::shared_ptr<FutureSource> source_;
  std::mutex mutex_;
  std::deque<Task> tasks_;
  bool has_runner_ = false;
};

}  // namespace cuactor::detail
