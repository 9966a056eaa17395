#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include <cuactor/models/batching/queued_run.hpp>
#include <cuactor/service/batching/driver.hpp>

namespace cuactor::detail::ir {

/// Throws `Exception`, with the file's name, for a bad option in `ModelOptions::batching`.
void check_batching(const Program& program);

/// What the copies of a `Model` point to: the way into its queue. When it is gone, the runs that
/// are there still get their answers, and then the actor ends, if there is one. Thread-safe.
class ModelBatcher {
 public:
  /// Finds out, in the background, whether the model can be batched and padded.
  static Future<std::shared_ptr<ModelBatcher>> start(std::shared_ptr<Session> session);

  explicit ModelBatcher(std::shared_ptr<Session> session);
  ModelBatcher(const ModelBatcher&) = delete;
  ModelBatcher& operator=(const ModelBatcher&) = delete;
  ~ModelBatcher() { driver_->dismiss(); }

  [[nodiscard]] const std::shared_ptr<Session>& session() const { return rules_->session(); }
  [[nodiscard]] BatchRules& rules() const { return *rules_; }

  [[nodiscard]] std::optional<std::string> why_not_batched() const;
  [[nodiscard]] ModelStatistics statistics() const;

  /// Whether this thread may start a run now.
  [[nodiscard]] Result<void> check_caller() const;
  /// For a caller's run, whose inputs are checked. Errors lack the model's name.
  void submit(Goal goal, RunValues inputs, const SendOptions& options, QueuedRun::Answer answer);
  /// For a run of a probe or warm-up. It goes alone and as it is, also when the queue is full, and
  /// this waits for it.
  Result<RunResult> run_aside(Goal goal, RunValues inputs, const SendOptions& options = {});

 private:
  void enqueue(BatchInput::Traits traits, QueuedRun::Call call, const SendOptions& options,
               QueuedRun::Answer answer);
  /// Gives a preparation the shapes in which such a run would go.
  void reshape_as_placed(RunValues& inputs);

  std::shared_ptr<BatchRules> rules_;
  std::shared_ptr<BatchCounters> counters_;
  std::shared_ptr<BatchDriver> driver_;
  /// The runs whose snapshots are being taken. Those requests stay in the stream's queue even if
  /// their run is withdrawn, so they need a bound of their own.
  std::shared_ptr<std::atomic<std::size_t>> copying_ = std::make_shared<std::atomic<std::size_t>>();
};

}  // namespace cuactor::detail::ir
