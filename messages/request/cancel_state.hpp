#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include <cuactor/base/async/timers.hpp>
#include <cuactor/messages/request/send_options.hpp>

namespace cuactor::detail {

/// Queued work races with its deadline and its stop token, each on a thread of its own. This
/// decides the race: the work is either *claimed* by the actor that starts it, or *withdrawn*, and
/// then fails at once. Thread-safe.
class CancelState : public std::enable_shared_from_this<CancelState> {
 public:
  /// The messages of `cancelled` and `deadline_exceeded`.
  struct Wording {
    const char* cancelled;
    const char* expired;
  };

  CancelState(const CancelState&) = delete;
  CancelState& operator=(const CancelState&) = delete;
  virtual ~CancelState();

  /// Lets the deadline and the stop token withdraw the work from now on, perhaps at once. Once.
  void watch();
  /// Why the work is not to start, if so.
  [[nodiscard]] Result<void> status() const;
  /// The same. After a success the work cannot be withdrawn.
  Result<void> claim();
  /// Undoes `claim`, for work that has not begun after all.
  void unclaim();
  /// Withdraws it, unless it has been claimed or closed, and says whether it did.
  bool withdraw(const Error& error);
  /// Ends the watch. Nothing is withdrawn after this.
  void close();
  /// Whether it was withdrawn or closed.
  [[nodiscard]] bool is_closed() const { return closed_; }

 protected:
  CancelState(SendOptions options, Wording wording);

 private:
  /// Fails the work's future, under the lock.
  virtual void settle_withdrawn(const Error& error) = 0;
  /// Tells the actor that the deadline or the stop token has withdrawn it.
  virtual void wake_actor() = 0;

  void withdraw_if_due();

  const SendOptions options_;
  const Wording wording_;
  std::optional<Timers::Id> timer_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;

  std::mutex mutex_;
  std::atomic<bool> closed_{false};
  bool claimed_ = false;
  /// The first reason not to start.
  Result<void> verdict_;
};

}  // namespace cuactor::detail
