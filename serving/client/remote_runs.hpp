#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <cuactor/base/fork_guard.hpp>
#include <cuactor/serving/client/call_loop.hpp>
#include <cuactor/serving/client/outage.hpp>

namespace cuactor::detail::serving {

/// The runs of one `RemoteModel`. gRPC chooses their nodes, and retries them. But it would buffer
/// any number of them, and wait for ever for a node, so this bounds both. Its runs keep it alive.
class RemoteRuns : public std::enable_shared_from_this<RemoteRuns> {
 public:
  explicit RemoteRuns(Remote remote) : remote_(std::move(remote)) {}

  // These are for any thread.
  [[nodiscard]] const Remote& remote() const { return remote_; }
  Result<Future<ModelOutputs>> start(const std::vector<ModelInput>& inputs,
                                     const SendOptions& options);
  /// The error, with the model's name before its message.
  [[nodiscard]] Error named(Error error) const;

 private:
  class Run;
  using Runs = std::list<std::shared_ptr<Run>>;

  Result<void> take_room(std::size_t bytes);
  void give_room_back(std::size_t bytes);

  // These are for the `CallLoop`'s thread.
  void enqueue(const std::shared_ptr<Run>& run);
  void send_waiting();
  void send(const std::shared_ptr<Run>& run);
  void take_outcome(const std::shared_ptr<Run>& run, const CallOutcome& outcome);
  /// Takes it off its list, and cancels any call that it has.
  void remove(Run& run);
  void watch_for_outage();
  void fail_stranded_runs();

  const Remote remote_;
  ForkGuard fork_guard_;

  /// For the runs whose futures have not settled. No other lock is taken under it.
  std::mutex room_mutex_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;

  Runs waiting_;
  Runs running_;
  Outage outage_;
  bool is_watching_ = false;
};

}  // namespace cuactor::detail::serving
