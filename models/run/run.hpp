#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/models/run/interpreter.hpp>

namespace cuactor::detail::ir {

/// Only the member that the goal asks for is filled.
struct RunResult {
  ModelOutputs on_host{};
  DeviceOutputs on_device{};
  std::vector<ModelStep> steps{};
};

/// One call of a model, from its place in the queue to its answer. It starts on the caller's thread
/// if it can. Whenever its interpreter has to wait, it goes on in a continuation, on a strand of
/// its own. So one thread has it at a time, but for the calls that withdraw it.
class Run final : public QueuedRun {
 public:
  using Answer = std::function<void(Result<RunResult>)>;

  /// `answer` is called exactly once, and must be brief.
  static void submit(const std::shared_ptr<Session>& session, Goal goal, RunValues inputs,
                     const SendOptions& options, Answer answer);

  Run(const std::shared_ptr<Session>& session, Goal goal, RunValues inputs,
      const SendOptions& options, Answer answer);

  void start_in_background() override;

 private:
  void settle_withdrawn(const Error& error) override;
  void wake_actor() override { queue_->drop_withdrawn(); }

  void take_snapshots();
  [[nodiscard]] bool has_lost_snapshots() const;
  [[nodiscard]] RunValues inputs_of_attempt() const;
  [[nodiscard]] RunResult result() const;
  void advance(bool is_callers_thread);
  void resume_after(Future<void> awaited);
  void retry_or_fail(Error error);
  void finish(Result<RunResult> outcome);

  const std::string name_;
  const std::shared_ptr<RunQueue> queue_;
  const std::shared_ptr<Strand> strand_;
  Answer answer_;

  std::shared_ptr<Session> session_;
  Goal goal_;
  RunValues inputs_;
  /// Copies of the inputs that are tensors, since the caller may go on to write those.
  std::map<ValueId, AnyTensor> snapshots_;
  /// Not valid if there are none.
  Future<void> snapshots_taken_;
  std::optional<Interpreter> attempt_;
  /// What the attempt threw, while its requests end.
  std::optional<Error> thrown_;
  bool is_retry_ = false;
};

}  // namespace cuactor::detail::ir
