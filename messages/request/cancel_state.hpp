#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include <cuactor/base/async/timers.hpp>
#include <cuactor/messages/request/send_options.hpp>

namespace cuactor::detail {

class Box;

/// Decides between a request's start and its deadline or stop token. A request that is withdrawn
/// settles at once, and stays in the order to set its marks. Thread-safe.
class CancelState {
 public:
  static std::shared_ptr<CancelState> issue(Box& box, const SendOptions& options,
                                            std::shared_ptr<SubmitQueue> stream);
  CancelState(Box& box, SendOptions options, std::shared_ptr<SubmitQueue> stream);

  /// Why the request is not to run, if so.
  [[nodiscard]] Result<void> status() const;
  /// The same. After a success the request cannot be withdrawn.
  Result<void> claim();
  /// Undoes `claim`, for a request that has enqueued nothing.
  void unclaim();
  /// Before the box changes or ends.
  void close();

 private:
  void withdraw_if_due();

  const SendOptions options_;
  const std::shared_ptr<SubmitQueue> stream_;
  std::optional<Timers::Id> timer_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;

  std::mutex mutex_;
  /// Null once it is withdrawn or closed.
  Box* box_;
  bool claimed_ = false;
  Result<void> verdict_;
};

}  // namespace cuactor::detail
