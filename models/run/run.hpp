#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <cuactor/models/run/interpreter.hpp>
#include <cuactor/models/run/snapshots.hpp>

namespace cuactor::detail::ir {

/// Only the member that the goal asks for is filled.
struct RunResult {
  ModelOutputs on_host{};
  DeviceOutputs on_device{};
  std::vector<ModelStep> steps{};
};

struct RunOrder {
  Goal goal = Goal::host_outputs;
  RunValues inputs{};
  Snapshots snapshots{};
  /// The run claims it before its first request, and heeds it between segments. It may be null.
  std::shared_ptr<CancelState> cancel{};
  /// For the requests that are no node's.
  std::string label{};
};

/// One pass through a model, for one caller or for a batch. It starts on the thread that asks for
/// it, as far as that is quick. Whenever its interpreter has to wait, it goes on in a continuation,
/// on a strand of its own. So one thread has it at a time.
class Run : public std::enable_shared_from_this<Run> {
 public:
  /// `has_sent` says whether anything went to the device.
  using Answer = std::function<void(Result<RunResult> outcome, bool has_sent)>;

  /// `answer` is called exactly once, in a continuation that holds nothing of the model's.
  static void start(const std::shared_ptr<Session>& session, RunOrder order, Answer answer);

  Run(const std::shared_ptr<Session>& session, RunOrder order, Answer answer);

 private:
  [[nodiscard]] RunValues inputs_of_attempt() const;
  [[nodiscard]] RunResult result() const;
  void advance(bool is_callers_thread);
  void resume_after(Future<void> awaited);
  void end_attempt();
  void retry_or_fail(Error error);
  void finish(Result<RunResult> outcome);

  const std::shared_ptr<Strand> strand_;
  std::shared_ptr<Session> session_;
  RunOrder order_;
  Answer answer_;

  std::optional<Interpreter> attempt_;
  /// What the attempt threw, while its requests end.
  std::optional<Error> thrown_;
  bool is_retry_ = false;
  bool has_sent_ = false;
};

}  // namespace cuactor::detail::ir
