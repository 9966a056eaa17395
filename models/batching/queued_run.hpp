#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <cuactor/models/batching/batch_rules.hpp>
#include <cuactor/models/run/run.hpp>
#include <cuactor/service/batching/input.hpp>

namespace cuactor::detail::ir {

/// One call of a model, from its place in the queue to its answer.
class QueuedRun final : public BatchInput {
 public:
  /// It is called exactly once, and must be brief.
  using Answer = std::function<void(Result<RunResult>)>;

  /// It belongs to whoever has the run: its caller, and then its batch.
  struct Call {
    Goal goal = Goal::host_outputs;
    RunValues inputs{};
    Snapshots snapshots{};
    /// Nothing if it goes alone, as it is.
    std::optional<Placement> placement{};
    /// Only a caller's runs count in statistics, and not those that prepare or examine the model.
    bool is_counted = false;
    RunResult result{};
  };

  QueuedRun(Traits traits, Call call, const SendOptions& options, Answer answer)
      : BatchInput(
            std::move(traits), options,
            {.cancelled = "the run was cancelled", .expired = "the run's deadline has passed"}),
        call_(std::move(call)),
        answer_(std::move(answer)) {}

  static Call& call_of(const std::shared_ptr<BatchInput>& input) {
    return static_cast<QueuedRun&>(*input).call_;
  }

 private:
  void settle(const Result<void>& outcome) override {
    leave();  // Also when it is withdrawn, so that its caller can at once send another.
    if (const Answer answer = std::exchange(answer_, nullptr)) {
      answer(outcome ? Result<RunResult>(std::move(call_.result)) : outcome.error());
    }
  }

  Call call_;
  Answer answer_;
};

}  // namespace cuactor::detail::ir
