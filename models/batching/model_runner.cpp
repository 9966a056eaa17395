#include <set>
#include <string>
#include <utility>

#include <cuactor/base/async/strand.hpp>
#include <cuactor/base/status.hpp>
#include <cuactor/models/batching/model_runner.hpp>
#include <cuactor/models/batching/stacking.hpp>
#include <cuactor/service/batching/rows.hpp>

namespace cuactor::detail::ir {
namespace {

/// One batch on its way: prove, stack, run and split. What is slow goes to a continuation, and one
/// thread has it at a time.
class BatchPassage : public std::enable_shared_from_this<BatchPassage> {
 public:
  BatchPassage(std::shared_ptr<BatchRules> rules, std::shared_ptr<BatchCounters> counters,
               std::shared_ptr<Batch> batch)
      : rules_(std::move(rules)), counters_(std::move(counters)), batch_(std::move(batch)) {}

  Future<void> start() {
    Future<void> done = Futures::of(promise_);
    attempt(&BatchPassage::choose_shape);
    return done;
  }

 private:
  [[nodiscard]] bool is_single() const { return batch_->inputs.size() == 1; }
  [[nodiscard]] QueuedRun::Call& first() const {
    return QueuedRun::call_of(batch_->inputs.front());
  }

  void attempt(void (BatchPassage::*step)()) {
    const Result<void> taken = guarded([&] {
      (this->*step)();
      return Result<void>{};
    });
    if (!taken) {
      finish(taken);
    }
  }

  /// A run of several rows is promised what it would get alone, so its own size needs a proof too.
  [[nodiscard]] std::set<std::size_t> sizes_to_prove() const {
    if (is_single() && size_ == batch_->rows) {
      return {};
    }
    std::set<std::size_t> sizes{size_};
    for (const auto& run : batch_->inputs) {
      sizes.insert(run->traits().rows);
    }
    sizes.erase(1);
    return sizes;
  }

  void choose_shape() {
    const std::optional<Placement>& placement = first().placement;
    size_ = placement ? rules_->size_for(*placement, batch_->rows, is_single()) : batch_->rows;
    if (!placement || (is_single() && size_ == batch_->rows && placement->cuts == nullptr)) {
      run_as_given();
    } else if (stacked_bytes(*rules_, *placement, size_) < large_transfer &&
               rules_->proofs().has_proved(placement->kind, sizes_to_prove())) {
      run_stacked();
    } else {
      rules_->session()->make_strand()->post(
          [self = shared_from_this()] { self->attempt(&BatchPassage::prove_and_run); });
    }
  }

  void prove_and_run() {
    const Placement& placement = *first().placement;
    if (rules_->proofs().most_rows(placement.kind) > 0 &&
        rules_->proofs().prove(placement.shapes, sizes_to_prove())) {
      run_stacked();
    } else {
      go_singly();
    }
  }

  void go_singly() {
    if (is_single()) {
      run_as_given();
    } else {
      batch_->must_go_singly = true;
      finish(failure(ErrorCode::internal, "its runs cannot share a batch"));
    }
  }

  void run(RunOrder order, std::size_t size, void (BatchPassage::*then)()) {
    if (first().is_counted && !batch_->started) {
      label_ = counters_->count_start(*batch_, size);
    }
    order.label = label_;
    order.cancel = is_single() ? batch_->inputs.front() : nullptr;
    // A copy, since the answer may come, and let the rules go, before this has returned.
    const std::shared_ptr<Session> session = rules_->session();
    Run::start(session, std::move(order),
               [self = shared_from_this(), then](Result<RunResult> outcome, bool has_sent) {
                 self->batch_->has_reached_device = self->batch_->has_reached_device || has_sent;
                 self->outcome_ = std::move(outcome);
                 self->attempt(then);
               });
  }

  void run_as_given() {
    QueuedRun::Call& call = first();
    RunOrder order{.goal = call.goal, .inputs = call.inputs};
    if (!batch_->inputs.front()->traits().survives_restarts) {
      // It is never sent again, and its tensors must be free by the time of its answer.
      order.snapshots = std::exchange(call.snapshots, {});
      call.inputs.clear();
    }
    run(std::move(order), batch_->rows, &BatchPassage::hand_over);
  }

  void hand_over() {
    if (outcome_) {
      first().result = std::move(*outcome_);
    }
    finish(outcome_ ? Result<void>{} : outcome_.error());
  }

  void run_stacked() {
    run({.goal = Goal::batch_outputs, .inputs = stack_inputs(*rules_, batch_->inputs, size_)},
        size_, &BatchPassage::split);
  }

  void split() {
    const std::string& kind = first().placement->kind;
    if (outcome_) {
      const Result<void> parted = split_outputs(outcome_->on_host, batch_->inputs, size_);
      if (parted) {
        finish({});
        return;
      }
      rules_->proofs().refuse(kind, parted.error().message);
      go_singly();
      return;
    }
    const ErrorCode code = outcome_.error().code;
    if (code == ErrorCode::out_of_memory) {
      rules_->proofs().note_too_large(kind, size_);
    }
    // Padding or filling may be to blame. If not, the error should still name the run's own shapes.
    if (is_single() && (code == ErrorCode::out_of_memory || code == ErrorCode::invalid_argument ||
                        code == ErrorCode::unsupported || code == ErrorCode::exception)) {
      run_as_given();
    } else {
      finish(outcome_.error());
    }
  }

  void finish(const Result<void>& outcome) {
    // First, so that whoever sees an answer finds the memory free.
    outcome_ = RunResult{};
    rules_.reset();
    promise_.settle(outcome);
  }

  std::shared_ptr<BatchRules> rules_;
  std::shared_ptr<BatchCounters> counters_;
  std::shared_ptr<Batch> batch_;
  Promise<void> promise_{nullptr};
  /// The batch's rows, once it is filled up.
  std::size_t size_ = 0;
  std::string label_;
  /// That of the latest `Run`.
  Result<RunResult> outcome_ = RunResult{};
};

}  // namespace

// A batch that is sent during a restart would be held, where no deadline reaches its runs.
bool ModelRunner::is_ready(std::uint64_t generation) {
  if (serving_ == generation) {
    return true;
  }
  const bool is_over = !rules_->session()->device().supervision().restarting_since();
  if (is_over) {
    serving_ = generation;
  }
  return is_over;
}

Future<void> ModelRunner::launch(const std::shared_ptr<Batch>& batch) {
  return std::make_shared<BatchPassage>(rules_, counters_, batch)->start();
}

}  // namespace cuactor::detail::ir
